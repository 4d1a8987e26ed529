#include "pipeline/scheduler.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"

#include <limits.h>

/* How long a stop waits for the empty rows of a gap. */
static const int64_t stop_patience_ns = 2 * NS_PER_S;

struct counters scheduler_counters(const struct scheduler *scheduler)
{
    struct counters counters = sequencer_counters(scheduler->sequencer);
    capture_add_losses(scheduler->setup.capture, &counters);
    return scheduler->config->slice.count ? boundaries_counters(&scheduler->boundaries, &counters)
                                          : counters;
}

static struct progress progress_of(const struct scheduler *scheduler)
{
    return (struct progress){scheduler_counters(scheduler), scheduler->rate_meter.measured_hz,
                             scheduler->arrival_ns, scheduler->busy_since_ns};
}

static bool is_started(const struct analysis_output *output)
{
    return output->resources.output->is_started;
}

static bool has_given_up(const struct analysis_output *output)
{
    return atomic_load(&output->resources.writer->has_stopped);
}

/* Returns the detector's writer if it has had rows in this segment, or NULL. */
static const struct writer *detector_of(const struct scheduler *scheduler)
{
    const struct analysis_output *detector = batcher_find(&scheduler->batcher, ROLE_DETECT);
    return detector && detector->has_rows ? detector->resources.writer : NULL;
}

static void detach(struct scheduler *scheduler, unsigned index)
{
    struct progress progress = progress_of(scheduler);
    batcher_detach(&scheduler->batcher, index, &progress);
    wakeup_signal(scheduler->setup.main_wakeup);
}

static void end_rows(struct scheduler *scheduler)
{
    struct progress progress = progress_of(scheduler);
    const struct writer *detector = detector_of(scheduler);
    batcher_end_segment(&scheduler->batcher, &progress);
    recorder_end(&scheduler->recorder, detector);
    scheduler->is_running = false;
}

/* Lets the sample ring overwrite the samples that neither later frames nor snapshots need. */
static void release_samples(struct scheduler *scheduler)
{
    sample_ring_release(&scheduler->ring,
                        recorder_serve(&scheduler->recorder, detector_of(scheduler),
                                       batcher_oldest_cursor(&scheduler->batcher)));
}

/* Issues the batches that are due, and detaches the outputs that have had their last. */
static void issue_frames(struct scheduler *scheduler, bool only_full)
{
    struct batcher *batcher = &scheduler->batcher;
    struct progress progress = progress_of(scheduler);
    int64_t worked_ns = 0; /* into the stop, at the last batch that had samples */
    for (enum batch_result result = BATCH_DONE; scheduler->is_running && result != BATCH_NONE;) {
        result = batcher_issue(batcher, only_full, &progress);
        release_samples(scheduler);
        int64_t stopping_ns = capture_stopping_ns(scheduler->setup.capture);
        worked_ns = result == BATCH_EMPTY && worked_ns ? worked_ns : stopping_ns;
        scheduler->is_cut = stopping_ns - worked_ns > stop_patience_ns;
        if (scheduler->is_cut) {
            log_warning("the run stops in a long gap, and leaves out the samples after it");
            end_rows(scheduler);
        }
    }
    for (unsigned i = batcher->n_outputs; i-- > 0;) {
        const struct analysis_output *output = batcher->outputs[i];
        if (gate_is_over(&output->gate) || atomic_load(&output->must_stop) ||
            (is_started(output) && has_given_up(output)))
            detach(scheduler, i);
    }
    batcher_note_counters(batcher, &progress);
}

static void place(struct scheduler *scheduler, const struct seq_event *event)
{
    struct uploads *uploads = &scheduler->uploads;
    if (event->bits.end > uploads->writable_until_bit) {
        if (event->bits.end > uploads_limit(uploads))
            issue_frames(scheduler, false);
        if (!scheduler->is_running)
            return;
        uploads_wait_for_space(uploads, event->bits.end);
    }
    if (event->bits.begin >= scheduler->levels.due[event->substream])
        levels_measure(&scheduler->levels, &scheduler->ring.segment, event->substream,
                       event->bits.begin, event->payload,
                       (uint32_t)(event->bits.end - event->bits.begin));
    uploads_add(uploads, event->substream, event->bits, event->payload);
}

static void log_segment(const struct segment *segment)
{
    char text[256] = "";
    text_append(text, sizeof(text), "%u signal%s of %s at %s, tuned to %s%s, from %s (%s)",
                segment->n_signals, segment->n_signals > 1 ? "s" : "",
                format_label(segment->format).text,
                quantity_label((double)segment->rate_hz, "S/s", 12).text,
                quantity_label(segment->signals[0].frequency_hz, "Hz", 12).text,
                segment->inverted ? " and inverted" : "", clock_label_utc(segment->start_ns).text,
                segment->time_source);
    if (segment->number == 0)
        log_info("%s", text);
    else
        log_repeating(LEVEL_INFO, "segment %u, since %s: %s", segment->number, segment->reason,
                      text);
}

/* A pipe is mostly a running radio. Its rows would be dated 1970, where nothing else in the file or
 * its name could show that, and each run would want the same names. */
static int check_dated(const struct scheduler *scheduler, const struct output_config *output,
                       struct error *err)
{
    const struct reader *reader = &scheduler->setup.capture->rx_queues[0].source.reader;
    if (reader->is_regular || scheduler->segments > 1 || output->role != ROLE_LISTED ||
        strcmp(scheduler->ring.segment.time_source, "none") != 0 ||
        (output_kind(output->path) != &output_csv && !naming_has_fields(output->path)))
        return 0;
    return error_usage(err,
                       "%s needs the time of day, which %s does not give; set "
                       "input.start_time, to \"now\" if the samples are live",
                       output->name, reader->name);
}

struct segment scheduler_segment(const struct scheduler *scheduler)
{
    struct segment segment = scheduler->ring.segment;
    segment.reason = scheduler->is_running ? segment.reason : NULL;
    return segment;
}

/* With `needs_signals`, an output may not wait for a later segment to bring its signals. */
static int fit(struct scheduler *scheduler, const struct change *change, bool needs_signals,
               struct sample_buffer *spare, struct error *err)
{
    struct analysis_output *const *outputs = change->outputs;
    unsigned count = change->n_outputs;
    int64_t other_ring_samples = 0;
    for (unsigned i = 0; i < scheduler->batcher.n_outputs; i++)
        if (is_started(scheduler->batcher.outputs[i]))
            other_ring_samples =
                MAX(other_ring_samples, scheduler->batcher.outputs[i]->resources.plan.ring_samples);
    const struct scheduler_setup *setup = &scheduler->setup;
    struct segment segment = scheduler_segment(scheduler);
    for (unsigned i = 0; i < count && scheduler->is_running; i++)
        if (check_dated(scheduler, outputs[i]->resources.output, err) < 0)
            return -1;
    atomic_store(&scheduler->is_planning, true);
    int rc = analysis_outputs_fit(
        outputs, count,
        &(struct fitting){setup->transforms,
                          change->config->outputs->is_started ? scheduler->config : change->config,
                          &segment, setup->capture->is_live, scheduler->ring.params.buffer, spare,
                          setup->snapshots, other_ring_samples},
        err);
    atomic_store(&scheduler->is_planning, false);
    for (unsigned i = 0; i < count && rc == 0 && needs_signals; i++)
        if (outputs[i]->resources.plan.lacks_signal)
            rc = error_usage(err, "%s", outputs[i]->resources.plan.idle_reason.text);
    return rc;
}

/* The live view takes frames only while someone watches, and is the first to go under load. */
static void update_gates(struct scheduler *scheduler)
{
    const struct capture *capture = scheduler->setup.capture;
    for (unsigned i = 0; i < scheduler->batcher.n_outputs && scheduler->is_running; i++) {
        struct analysis_output *output = scheduler->batcher.outputs[i];
        if (output->resources.output->role == ROLE_VIEW)
            analysis_output_enable(output,
                                   view_is_watched(scheduler->setup.view) &&
                                       (!capture->is_live || capture_fill(capture) < 0.25),
                                   scheduler->ring.watermark);
        else if (scheduler->config->slice.count)
            analysis_output_limit(output,
                                  boundaries_samples(&scheduler->boundaries, scheduler->segments));
    }
}

/* Announces the segment whose outputs have just begun, and starts its snapshots. */
static void begin_rows(struct scheduler *scheduler)
{
    const struct analysis_output *detector = batcher_find(&scheduler->batcher, ROLE_DETECT);
    const struct fft_config *fft =
        detector ? &detector->resources.output->fft : &scheduler->config->fft;
    int64_t origin = detector ? detector->gate.origin
                              : gate_origin(fft, &scheduler->ring.segment, scheduler->base);
    struct segment segment = gate_segment(fft, &scheduler->ring.segment, origin);
    segment.number = scheduler->segments - 1;
    segment.reason = scheduler->reason;
    log_segment(&segment);
    recorder_begin(&scheduler->recorder, scheduler->config, &segment, origin);
    update_gates(scheduler);
}

/* Fits every output to a new segment. A scan that cannot be fitted fails alone. */
static int refit(struct scheduler *scheduler, struct sample_buffer *spare, struct error *err)
{
    struct batcher *batcher = &scheduler->batcher;
    struct change change = {scheduler->config};
    for (unsigned i = 0; i < batcher->n_outputs; i++)
        if (!is_started(batcher->outputs[i]))
            change.outputs[change.n_outputs++] = batcher->outputs[i];
    if (fit(scheduler, &change, !scheduler->setup.capture->has_packets, spare, err) < 0)
        return -1;
    change.n_outputs = 1;
    for (unsigned i = batcher->n_outputs; i-- > 0;) {
        change.outputs[0] = batcher->outputs[i];
        if (!is_started(batcher->outputs[i]) || fit(scheduler, &change, false, spare, err) == 0)
            continue;
        log_repeating(LEVEL_ERROR, "%s has failed: %s", batcher->outputs[i]->resources.output->name,
                      err->text);
        output_stats_add_error(&batcher->outputs[i]->resources.writer->output_stats, err);
        detach(scheduler, i);
    }
    return sample_ring_use(&scheduler->ring, scheduler->setup.jobs->engine, spare, false, err);
}

static void begin_segment(struct scheduler *scheduler, const struct segment *segment)
{
    const struct scheduler_setup *setup = &scheduler->setup;
    struct sample_buffer spare = {0};
    struct error err;
    if (scheduler->is_cut || jobs_wait(setup->jobs, 0) < 0)
        return;
    sample_ring_begin(&scheduler->ring, segment, scheduler->config->input.swap_iq);
    scheduler->segments++;
    scheduler->reason = segment->reason;
    scheduler->base = 0;
    scheduler->is_running = true;
    scheduler->is_running = refit(scheduler, &spare, &err) == 0;
    sample_buffer_free(&spare, setup->jobs->engine);
    if (!scheduler->is_running) {
        /* After the first segment, or on a live source, this is no usage error: a restart may well
         * succeed. */
        err.usage &= scheduler->segments == 1 && !setup->capture->is_live;
        jobs_fail(setup->jobs, &err);
        return;
    }
    uploads_wait_for_space(&scheduler->uploads, 0);
    levels_begin(&scheduler->levels, segment, setup->capture->is_live);
    for (unsigned i = 0; i < scheduler->batcher.n_outputs; i++)
        analysis_output_begin(scheduler->batcher.outputs[i], scheduler->segments - 1,
                              scheduler->reason, 0, 0);
    begin_rows(scheduler);
}

static void end_segment(struct scheduler *scheduler)
{
    issue_frames(scheduler, false);
    if (scheduler->is_running)
        end_rows(scheduler);
}

static void pass_marker(struct scheduler *scheduler, enum slice_marker which, int64_t position)
{
    struct boundary boundary = {true, scheduler->segments, INT64_MAX, 0,
                                sequencer_counters(scheduler->sequencer)};
    if (scheduler->is_running) {
        boundary.sample = segment_samples_in(&scheduler->ring.segment, position);
        boundary.time_ns =
            gate_segment(&scheduler->config->fft, &scheduler->ring.segment, boundary.sample)
                .start_ns;
    }
    boundaries_pass(&scheduler->boundaries, which != MARKER_BEGIN, boundary);
    uploads_set_counting(&scheduler->uploads, which == MARKER_BEGIN);
    update_gates(scheduler);
}

static void handle_events(struct scheduler *scheduler)
{
    for (const struct seq_event *event; (event = sequencer_pop(scheduler->sequencer));) {
        if (event->kind == SEQ_BEGIN) {
            begin_segment(scheduler, event->segment);
        } else if (event->kind == SEQ_MARKER) {
            pass_marker(scheduler, event->marker, event->bits.end);
        } else if (!scheduler->is_running) {
            continue;
        } else if (event->kind == SEQ_DATA) {
            place(scheduler, event);
        } else if (event->kind == SEQ_GAP) {
            sample_ring_add_gap(&scheduler->ring, event->substream, event->bits);
        } else if (event->kind == SEQ_WATERMARK) {
            /* A partial byte may be shared with a packet that is not yet placed. */
            sample_ring_set_watermark(&scheduler->ring, event->bits.end / 8 * 8);
        } else {
            sample_ring_set_watermark(&scheduler->ring, event->bits.end);
            end_segment(scheduler);
        }
    }
}

void scheduler_select(struct scheduler *scheduler, unsigned source, const uint8_t *block,
                      int64_t arrival_ns)
{
    uploads_select(&scheduler->uploads, source, block);
    if (!scheduler->arrival_ns && scheduler->setup.capture->is_live)
        scheduler->arrival_ns = arrival_ns;
    if (!scheduler->busy_since_ns)
        scheduler->busy_since_ns = clock_monotonic_ns();
}

void scheduler_push(struct scheduler *scheduler, const struct packet *packet)
{
    sequencer_push(scheduler->sequencer, packet);
    handle_events(scheduler);
}

void scheduler_advance_time(struct scheduler *scheduler, int64_t published_until_ns)
{
    scheduler->busy_since_ns = 0;
    sequencer_advance_time(scheduler->sequencer, published_until_ns);
    handle_events(scheduler);
}

void scheduler_flush(struct scheduler *scheduler, bool more)
{
    update_gates(scheduler);
    sequencer_report_watermark(scheduler->sequencer);
    handle_events(scheduler);
    issue_frames(scheduler, more);
    if (!scheduler->is_running)
        recorder_end(&scheduler->recorder, NULL);
    if (scheduler->setup.capture->is_live)
        rate_meter_update(&scheduler->rate_meter, sequencer_progress(scheduler->sequencer),
                          (double)scheduler->ring.segment.rate_hz);
    if (!more)
        scheduler->arrival_ns = 0;
    /* Only a job returns blocks to their rings, so issue one even if it has no frames. */
    if (uploads_hold_blocks(&scheduler->uploads))
        uploads_submit(&scheduler->uploads, UINT_MAX);
}

static bool slice_is_done(const struct scheduler *scheduler)
{
    bool is_done = scheduler->boundaries.end.is_passed;
    for (unsigned i = 0; i < scheduler->batcher.n_outputs && is_done; i++) {
        const struct analysis_output *output = scheduler->batcher.outputs[i];
        is_done = output->resources.output->role == ROLE_VIEW || !gate_frames_left(&output->gate);
    }
    return is_done;
}

bool scheduler_is_done(const struct scheduler *scheduler)
{
    for (unsigned i = 0; i < scheduler->batcher.n_outputs; i++)
        if (!is_started(scheduler->batcher.outputs[i]) &&
            has_given_up(scheduler->batcher.outputs[i]))
            return true;
    return scheduler->is_cut || sequencer_is_done(scheduler->sequencer) ||
           slice_is_done(scheduler) || jobs_failed(scheduler->setup.jobs, NULL);
}

void scheduler_finish(struct scheduler *scheduler)
{
    if (!slice_is_done(scheduler))
        sequencer_finish(scheduler->sequencer);
    handle_events(scheduler);
    end_segment(scheduler);
}

/* Returns the first frame of the top `fft` that is not complete, and is still in the ring. */
static int64_t next_top_frame(const struct scheduler *scheduler)
{
    const struct fft_config *fft = &scheduler->config->fft;
    const struct sample_ring *ring = &scheduler->ring;
    return gate_round_up(
        gate_origin(fft, &ring->segment, scheduler->base), config_hop(fft),
        MAX(ring->watermark - config_frame_samples(fft) + 1, sample_ring_oldest(ring)));
}

/* Detaches the configured outputs, and begins a segment for those that follow. One that keeps its
 * writer goes on from its own next frame, which is put into `bases`. */
static void replace_config(struct scheduler *scheduler, const struct change *change,
                           int64_t bases[MAX_OUTPUTS])
{
    struct batcher *batcher = &scheduler->batcher;
    const struct writer *detector = detector_of(scheduler);
    if (scheduler->is_running) {
        scheduler->base = next_top_frame(scheduler);
        scheduler->segments++;
        scheduler->reason = "the config was reloaded";
    }
    for (unsigned i = 0; i < change->n_outputs; i++)
        bases[i] = scheduler->base;
    for (unsigned index = batcher->n_outputs; index-- > 0;) {
        const struct analysis_output *old = batcher->outputs[index];
        const struct gate *gate = &old->gate;
        for (unsigned i = 0; i < change->n_outputs; i++)
            if (change->outputs[i]->resources.writer == old->resources.writer && gate->is_active &&
                gate->next > gate->first)
                bases[i] = gate->next;
        if (!is_started(old))
            detach(scheduler, index);
    }
    recorder_end(&scheduler->recorder, detector);
    sequencer_reconfigure(scheduler->sequencer, change->config);
    config_unref(scheduler->config);
    scheduler->config = config_ref(change->config);
}

int scheduler_apply(struct scheduler *scheduler, const struct change *change,
                    struct sample_buffer *spare, struct error *err)
{
    struct sample_ring *ring = &scheduler->ring;
    struct jobs *jobs = scheduler->setup.jobs;
    if (scheduler->is_running)
        scheduler_flush(scheduler, false);
    if ((scheduler->is_running &&
         config_check_signal_count(change->config, ring->segment.n_signals, err) < 0) ||
        fit(scheduler, change, true, spare, err) < 0)
        return -1;
    if (sample_ring_prefers(ring, spare)) {
        if (scheduler->is_running && !uploads_submit(&scheduler->uploads, 0))
            return error_set(err, "the run has failed");
        if (jobs_wait(jobs, 0) < 0 ||
            sample_ring_use(ring, jobs->engine, spare, scheduler->is_running, err) < 0) {
            jobs_fail(jobs, err);
            return -1;
        }
    }

    bool is_scan = is_started(change->outputs[0]);
    int64_t bases[MAX_OUTPUTS] = {scheduler->base};
    if (!is_scan)
        replace_config(scheduler, change, bases);
    struct progress progress = progress_of(scheduler);
    for (unsigned i = 0; i < change->n_outputs; i++) {
        batcher_attach(&scheduler->batcher, change->outputs[i], &progress);
        if (scheduler->is_running)
            analysis_output_begin(change->outputs[i], scheduler->segments - 1, scheduler->reason,
                                  bases[i], is_scan ? ring->watermark : bases[i]);
    }
    if (scheduler->is_running && !is_scan)
        begin_rows(scheduler);
    return 0;
}

int scheduler_check(struct scheduler *scheduler, size_t other_bytes, struct error *err)
{
    const struct scheduler_setup *setup = &scheduler->setup;
    const struct config *config = scheduler->config;
    struct analysis_output *outputs[MAX_OUTPUTS];
    for (unsigned i = 0; i < config->n_outputs; i++)
        outputs[i] = analysis_output_create(config, &config->outputs[i], NULL);
    int rc = analysis_outputs_fit(
        outputs, config->n_outputs,
        &(struct fitting){setup->transforms, config, &scheduler->ring.segment,
                          setup->capture->is_live, .spare = &(struct sample_buffer){0},
                          .snapshots = setup->snapshots, .only_checks = true,
                          .other_bytes = other_bytes},
        err);
    for (unsigned i = 0; i < config->n_outputs; i++)
        analysis_output_destroy(outputs[i], setup->transforms);
    return rc;
}

void scheduler_open(struct scheduler *scheduler, const struct scheduler_setup *setup)
{
    struct capture *capture = setup->capture;
    const struct config *config = capture->config;
    scheduler->setup = *setup;
    scheduler->config = config_ref(config);
    uploads_init(&scheduler->uploads, setup->jobs, capture, &scheduler->ring);
    scheduler->batcher = (struct batcher){&scheduler->uploads};
    recorder_init(&scheduler->recorder, setup->snapshots, &scheduler->uploads);
    scheduler->sequencer = sequencer_create(&(struct sequencer_setup){
        .config = config,
        .probe = &capture->probe,
        .n_sources = capture_count_sources(capture),
        .is_live = capture->is_live,
        .has_arrival_times = capture->has_arrival_times,
        .opened_ns = capture->rx_queues[0].source.reader.opened_ns,
    });
    bool per_source = protocol_probe_current(&capture->probe)->counting(&config->input).per_source;
    struct signal_info signals[MAX_SIGNALS];
    struct segment guess =
        plan_guess_segment(signals, config, per_source ? capture->n_rx_queues : 1);
    sample_ring_begin(&scheduler->ring, &guess, config->input.swap_iq);
}

void scheduler_close(struct scheduler *scheduler)
{
    if (!scheduler->config)
        return;
    sequencer_destroy(scheduler->sequencer);
    recorder_close(&scheduler->recorder);
    uploads_close(&scheduler->uploads);
    sample_ring_close(&scheduler->ring, scheduler->setup.jobs->engine);
    config_unref(scheduler->config);
}
