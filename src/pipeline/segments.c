#include "pipeline/segments.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"

/* How long a stop waits for the empty rows of a gap. */
static const int64_t stop_patience_ns = 2 * NS_PER_S;

static bool is_started(const struct analysis_output *output)
{
    return output->resources.output->is_started;
}

static bool has_given_up(const struct analysis_output *output)
{
    return atomic_load(&output->resources.writer->has_stopped);
}

/* Returns the detector's writer if it has had rows in this segment, or NULL. */
static const struct writer *detector_of(const struct segments *segments)
{
    const struct analysis_output *detector = batcher_find(&segments->batcher, ROLE_DETECT);
    return detector && detector->has_rows ? detector->resources.writer : NULL;
}

static void detach(struct segments *segments, const struct progress *progress, unsigned index)
{
    batcher_detach(&segments->batcher, index, progress);
    wakeup_signal(segments->setup.main_wakeup);
}

static void end_rows(struct segments *segments, const struct progress *progress)
{
    const struct writer *detector = detector_of(segments);
    batcher_end_segment(&segments->batcher, progress);
    recorder_end(&segments->recorder, detector);
    segments->is_running = false;
}

/* Lets the sample ring overwrite the samples that neither later frames nor snapshots need. */
static void release_samples(struct segments *segments)
{
    struct sample_ring *ring = segments->setup.ring;
    sample_ring_release(ring,
                        recorder_serve(&segments->recorder, detector_of(segments),
                                       batcher_oldest(&segments->batcher, analysis_output_cursor)));
    /* The rows of a tuned output begin at samples that its tuner is done with. */
    if (ring->log.n_values)
        packet_log_release(&ring->log,
                           MIN(sample_ring_oldest(ring),
                               batcher_oldest(&segments->batcher, analysis_output_next_sample)));
}

void segments_issue_frames(struct segments *segments, const struct progress *progress,
                           bool only_full)
{
    struct batcher *batcher = &segments->batcher;
    const struct sample_ring *ring = segments->setup.ring;
    for (unsigned i = 0; i < batcher->n_outputs && segments->is_running; i++)
        analysis_output_date_records(batcher->outputs[i], &ring->log, ring->watermark);
    int64_t worked_ns = 0; /* into the stop, at the last batch that had samples */
    for (enum batch_result result = BATCH_DONE; segments->is_running && result != BATCH_NONE;) {
        result = batcher_issue(batcher, only_full, progress);
        release_samples(segments);
        int64_t stopping_ns = capture_stopping_ns(segments->setup.capture);
        worked_ns = result == BATCH_EMPTY && worked_ns ? worked_ns : stopping_ns;
        segments->is_cut = stopping_ns - worked_ns > stop_patience_ns;
        if (segments->is_cut) {
            log_warning("the run stops in a long gap, and leaves out the samples after it");
            end_rows(segments, progress);
        }
    }
    for (unsigned i = batcher->n_outputs; i-- > 0;) {
        const struct analysis_output *output = batcher->outputs[i];
        if (segments->is_running)
            analysis_output_pass(batcher->outputs[i], ring->watermark);
        bool must_stop = atomic_load(&output->must_stop);
        if (must_stop && segments->is_running)
            batcher_flush_tuner(batcher, batcher->outputs[i], progress);
        if (gate_is_over(&output->gate) || must_stop ||
            (is_started(output) && has_given_up(output)))
            detach(segments, progress, i);
    }
    batcher_note_counters(batcher, progress);
    if (!segments->is_running)
        recorder_end(&segments->recorder, NULL);
}

static void log_segment(const struct segment *segment, bool is_dated)
{
    char text[256] = "";
    text_append(text, sizeof(text), "%u signal%s of %s at %s, tuned to %s%s, from %s (%s)",
                segment->n_signals, segment->n_signals > 1 ? "s" : "",
                format_label(segment->format).text,
                quantity_label((double)segment->rate_hz, "S/s", 12).text,
                quantity_label(segment->signals[0].frequency_hz, "Hz", 12).text,
                segment->signals[0].inverted ? " and inverted" : "",
                is_dated ? clock_label_utc(segment->start_ns).text : "the next record",
                segment->time_source);
    if (segment->channels.count)
        text_append(text, sizeof(text), ", in %u channels %s apart", segment->channels.count,
                    quantity_label((double)channels_width_hz(&segment->channels, segment->rate_hz),
                                   "Hz", 12)
                        .text);
    if (segment->number == 0)
        log_info("%s", text);
    else
        log_repeating(LEVEL_INFO, "segment %u, since %s: %s", segment->number, segment->reason,
                      text);
}

/* A pipe is mostly a running radio. Its rows would be dated 1970, where nothing else in the file or
 * its name could show that, and each run would want the same names. */
static int check_dated(const struct segments *segments, const struct output_config *output,
                       struct error *err)
{
    const struct reader *reader = &segments->setup.capture->rx_queues[0].source.reader;
    if (reader->is_regular || segments->count > 1 || output->role != ROLE_LISTED ||
        strcmp(segments->setup.ring->segment.time_source, "none") != 0 ||
        (output_kind(output->path) != &output_csv && !pattern_has_time(output->path)))
        return 0;
    return error_usage(err,
                       "%s needs the time of day, which %s does not give; set "
                       "input.start_time, to \"now\" if the samples are live",
                       output->name, reader->name);
}

struct segment segments_current(const struct segments *segments)
{
    struct segment segment = segments->setup.ring->segment;
    segment.reason = segments->is_running ? segment.reason : NULL;
    return segment;
}

/* With `must_suit`, an output may not wait for a later segment to bring what it needs. */
static int fit(struct segments *segments, const struct change *change,
               const struct segment *segment, bool must_suit, struct sample_buffer *spare,
               struct error *err)
{
    struct analysis_output *const *outputs = change->outputs;
    unsigned count = change->n_outputs;
    int64_t other_ring_samples = 0;
    for (unsigned i = 0; i < segments->batcher.n_outputs; i++)
        if (is_started(segments->batcher.outputs[i]))
            other_ring_samples =
                MAX(other_ring_samples, segments->batcher.outputs[i]->resources.plan.ring_samples);
    const struct segments_setup *setup = &segments->setup;
    for (unsigned i = 0; i < count && segments->is_running; i++)
        if (check_dated(segments, outputs[i]->resources.output, err) < 0)
            return -1;
    atomic_store(&segments->is_planning, true);
    int rc = analysis_outputs_fit(
        outputs, count,
        &(struct fitting){setup->transforms,
                          change->config->outputs->is_started ? segments->config : change->config,
                          segment, setup->capture->is_live, segments->setup.ring->params.buffer,
                          spare, setup->snapshots, other_ring_samples},
        err);
    atomic_store(&segments->is_planning, false);
    for (unsigned i = 0; i < count && rc == 0; i++) {
        const struct plan *plan = &outputs[i]->resources.plan;
        if (must_suit && plan->is_unsuited)
            rc = error_usage(err, "%s", plan->idle_reason.text);
        else if (!setup->capture->can_retune && plan->tuning.is_outside_all)
            rc = error_usage(err, "%s", plan->tuning.outside.text);
    }
    return rc;
}

/* The live view takes frames only for its history or a viewer, and is the first to go under load.
 */
void segments_update_gates(struct segments *segments)
{
    const struct capture *capture = segments->setup.capture;
    for (unsigned i = 0; i < segments->batcher.n_outputs && segments->is_running; i++) {
        struct analysis_output *output = segments->batcher.outputs[i];
        if (output->resources.output->role == ROLE_VIEW)
            analysis_output_enable(
                output,
                waterfall_is_wanted(output->resources.writer->waterfall, output->row_desc) &&
                    (!capture->is_live || capture_fill(capture) < 0.25),
                segments->setup.ring->watermark);
        else if (segments->config->slice.count)
            analysis_output_limit(output,
                                  boundaries_samples(segments->setup.boundaries, segments->count));
    }
}

/* Announces the segment whose outputs have just begun, and starts its snapshots. */
static void begin_rows(struct segments *segments)
{
    const struct analysis_output *detector = batcher_find(&segments->batcher, ROLE_DETECT);
    const struct fft_config *fft =
        detector ? &detector->resources.output->fft : &segments->config->fft;
    int64_t origin =
        detector ? tuning_input_sample(&detector->resources.plan.tuning, detector->gate.origin)
                 : gate_origin(fft, &segments->setup.ring->segment, segments->base);
    struct segment segment = gate_segment(fft, &segments->setup.ring->segment, origin);
    segment.number = segments->count - 1;
    segment.reason = segments->reason;
    log_segment(&segment, !segment.has_record_times || !segments->base);
    recorder_begin(&segments->recorder, segments->config, &segment, origin);
    segments_update_gates(segments);
}

/* Fits the scans to the ring's segment. One that cannot be fitted fails alone. */
static void refit_scans(struct segments *segments, const struct progress *progress,
                        struct sample_buffer *spare)
{
    struct batcher *batcher = &segments->batcher;
    struct change change = {segments->config, 1};
    struct error err;
    for (unsigned i = batcher->n_outputs; i-- > 0;) {
        change.outputs[0] = batcher->outputs[i];
        if (!is_started(batcher->outputs[i]) ||
            fit(segments, &change, &segments->setup.ring->segment, false, spare, &err) == 0)
            continue;
        log_repeating(LEVEL_ERROR, "%s has failed: %s", batcher->outputs[i]->resources.output->name,
                      err.text);
        output_stats_fail(&batcher->outputs[i]->resources.writer->output_stats, &err);
        detach(segments, progress, i);
    }
}

/* Fits every output to a new segment. */
static int refit(struct segments *segments, const struct progress *progress,
                 struct sample_buffer *spare, struct error *err)
{
    struct batcher *batcher = &segments->batcher;
    struct change change = {segments->config};
    for (unsigned i = 0; i < batcher->n_outputs; i++)
        if (!is_started(batcher->outputs[i]))
            change.outputs[change.n_outputs++] = batcher->outputs[i];
    if (fit(segments, &change, &segments->setup.ring->segment,
            !segments->setup.capture->has_packets, spare, err) < 0)
        return -1;
    refit_scans(segments, progress, spare);
    return sample_ring_use(segments->setup.ring, segments->setup.jobs->engine, spare, false, err);
}

void segments_begin(struct segments *segments, const struct progress *progress,
                    const struct segment *segment)
{
    const struct segments_setup *setup = &segments->setup;
    struct sample_buffer spare = {0};
    struct error err;
    if (segments->is_cut || jobs_wait(setup->jobs, 0) < 0)
        return;
    sample_ring_begin(segments->setup.ring, segment);
    segments->count++;
    segments->reason = segment->reason;
    segments->base = 0;
    segments->is_running = true;
    segments->is_running = refit(segments, progress, &spare, &err) == 0;
    sample_buffer_free(&spare, setup->jobs->engine);
    if (!segments->is_running) {
        /* After the first segment, or on a live source, this is no usage error: a restart may well
         * succeed. */
        err.usage &= segments->count == 1 && !setup->capture->is_live;
        jobs_fail(setup->jobs, &err);
        return;
    }
    uploads_wait_for_space(segments->setup.uploads, 0);
    for (unsigned i = 0; i < segments->batcher.n_outputs; i++)
        analysis_output_begin(segments->batcher.outputs[i], segments->count - 1, segments->reason,
                              0, 0, 0);
    begin_rows(segments);
}

void segments_end(struct segments *segments, const struct progress *progress)
{
    sample_ring_set_ended(segments->setup.ring, true);
    segments_issue_frames(segments, progress, false);
    if (segments->is_running)
        end_rows(segments, progress);
}

/* Returns the first frame of the top `fft` that is not complete, and is still in the ring. */
static int64_t next_top_frame(const struct segments *segments)
{
    const struct fft_config *fft = &segments->config->fft;
    const struct sample_ring *ring = segments->setup.ring;
    struct grid grid = config_grid(fft);
    int64_t origin = gate_origin(fft, &ring->segment, segments->base),
            from = MAX(ring->watermark - config_frame_samples(fft) + 1, sample_ring_oldest(ring));
    return origin + grid_offset(&grid, grid_count(&grid, from - origin));
}

static bool is_under_way(const struct analysis_output *output)
{
    return output && output->gate.is_active && output->gate.next > output->gate.first;
}

/* A tuner's backlog must not meet the new frequency, so for tuners a retune ends the samples. */
static void finish_tuners(struct segments *segments, const struct progress *progress)
{
    sample_ring_set_ended(segments->setup.ring, true);
    segments_issue_frames(segments, progress, false);
    sample_ring_set_ended(segments->setup.ring, false);
}

static void begin_within(struct segments *segments, struct analysis_output *output, int64_t base,
                         int64_t from)
{
    const struct sample_ring *ring = segments->setup.ring;
    analysis_output_begin(output, segments->count - 1, segments->reason, base, from,
                          tuning_is_on(&output->resources.plan.tuning)
                              ? sample_ring_oldest_tunable(ring)
                              : sample_ring_oldest(ring));
}

/* Makes the last samples of each configured tuner that no new output goes on with. The ring keeps
 * its samples meanwhile, since the tuners that follow need some from before their first. */
static void hand_over_tuners(struct segments *segments, const struct progress *progress,
                             const struct change *change)
{
    struct batcher *batcher = &segments->batcher;
    struct analysis_output *heirs[MAX_OUTPUTS] = {0};
    for (unsigned index = 0; index < batcher->n_outputs; index++) {
        struct analysis_output *output = batcher->outputs[index];
        for (unsigned i = 0; i < change->n_outputs; i++)
            if (change->earlier[i] == output && is_under_way(output) &&
                analysis_output_may_continue(change->outputs[i], output))
                heirs[index] = change->outputs[i];
        if (!heirs[index] && !is_started(output))
            batcher_flush_tuner(batcher, output, progress);
    }
    for (unsigned index = 0; index < batcher->n_outputs; index++)
        if (heirs[index])
            analysis_output_continue(heirs[index], batcher->outputs[index]);
}

/* Detaches the configured outputs, and begins a segment for those that follow. One that keeps its
 * writer goes on from its own next frame, which is put into `bases`. At a retune all begin at the
 * watermark, since no frame may have samples of both tunings. */
static void replace_config(struct segments *segments, const struct progress *progress,
                           const struct change *change, bool is_retune, int64_t bases[MAX_OUTPUTS])
{
    struct batcher *batcher = &segments->batcher;
    const struct writer *detector = detector_of(segments);
    if (segments->is_running) {
        segments->base = is_retune ? segments->setup.ring->watermark : next_top_frame(segments);
        segments->count++;
        segments->reason = "the config was reloaded";
    }
    for (unsigned i = 0; i < change->n_outputs; i++) {
        struct analysis_output *earlier = change->earlier[i];
        bases[i] = is_under_way(earlier) && !is_retune ? analysis_output_next_sample(earlier)
                                                       : segments->base;
    }
    for (unsigned index = batcher->n_outputs; index-- > 0;)
        if (!is_started(batcher->outputs[index]))
            detach(segments, progress, index);
    recorder_end(&segments->recorder, detector);
    config_unref(segments->config);
    segments->config = config_ref(change->config);
}

/* Takes the scans, which are all that is attached, into the segment of a retune. */
static void retune_scans(struct segments *segments, const struct progress *progress,
                         struct sample_buffer *spare)
{
    struct batcher *batcher = &segments->batcher;
    int64_t base = segments->setup.ring->watermark;
    segments->reason = "a reload retuned the input";
    batcher_end_segment(batcher, progress);
    if (jobs_wait(segments->setup.jobs, 0) < 0)
        return;
    refit_scans(segments, progress, spare);
    for (unsigned i = 0; i < batcher->n_outputs; i++)
        begin_within(segments, batcher->outputs[i], base, base);
}

int segments_apply(struct segments *segments, const struct progress *progress,
                   const struct change *change, const struct segment *tuned,
                   struct sample_buffer *spare, struct error *err)
{
    struct sample_ring *ring = segments->setup.ring;
    struct jobs *jobs = segments->setup.jobs;
    if ((segments->is_running &&
         config_check_signal_count(change->config, ring->segment.n_signals, err) < 0) ||
        fit(segments, change, tuned, true, spare, err) < 0)
        return -1;
    if (sample_ring_prefers(ring, spare)) {
        if (segments->is_running && !uploads_submit(segments->setup.uploads, 0))
            return error_set(err, "the run has failed");
        if (jobs_wait(jobs, 0) < 0 ||
            sample_ring_use(ring, jobs->engine, spare, segments->is_running, err) < 0) {
            jobs_fail(jobs, err);
            return -1;
        }
    }

    bool is_scan = change->config->outputs->is_started;
    int64_t bases[MAX_OUTPUTS] = {segments->base};
    bool is_retune = !is_scan && config_is_retuned(segments->config, change->config);
    if (is_retune && segments->is_running)
        finish_tuners(segments, progress);
    else if (!is_scan && segments->is_running)
        hand_over_tuners(segments, progress, change);
    if (!is_scan)
        replace_config(segments, progress, change, is_retune, bases);
    if (is_retune)
        sample_ring_retune(ring, tuned);
    if (is_retune && segments->is_running)
        retune_scans(segments, progress, spare);
    for (unsigned i = 0; i < change->n_outputs; i++) {
        batcher_attach(&segments->batcher, change->outputs[i], change->earlier[i], progress);
        if (segments->is_running)
            begin_within(segments, change->outputs[i], bases[i],
                         is_scan ? ring->watermark : bases[i]);
    }
    if (segments->is_running && !is_scan)
        begin_rows(segments);
    return 0;
}

int segments_check(struct segments *segments, size_t other_bytes, struct error *err)
{
    const struct segments_setup *setup = &segments->setup;
    const struct config *config = segments->config;
    struct analysis_output *outputs[MAX_OUTPUTS];
    for (unsigned i = 0; i < config->n_outputs; i++)
        outputs[i] = analysis_output_create(config, &config->outputs[i], NULL);
    int rc = analysis_outputs_fit(
        outputs, config->n_outputs,
        &(struct fitting){setup->transforms, config, &segments->setup.ring->segment,
                          setup->capture->is_live, .spare = &(struct sample_buffer){0},
                          .snapshots = setup->snapshots, .only_checks = true,
                          .other_bytes = other_bytes},
        err);
    for (unsigned i = 0; i < config->n_outputs; i++)
        analysis_output_destroy(outputs[i], setup->transforms);
    return rc;
}

bool segments_must_end(const struct segments *segments)
{
    for (unsigned i = 0; i < segments->batcher.n_outputs; i++)
        if (!is_started(segments->batcher.outputs[i]) && has_given_up(segments->batcher.outputs[i]))
            return true;
    return segments->is_cut;
}

void segments_open(struct segments *segments, const struct segments_setup *setup)
{
    segments->setup = *setup;
    segments->config = config_ref(setup->capture->config);
    segments->batcher = (struct batcher){setup->uploads, setup->transforms};
    recorder_init(&segments->recorder, setup->snapshots, setup->uploads);
}

void segments_close(struct segments *segments)
{
    recorder_close(&segments->recorder);
    config_unref(segments->config);
}
