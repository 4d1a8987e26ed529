#include "pipeline/issue.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <stdlib.h>

struct counters scheduler_counters(const struct scheduler *scheduler)
{
    struct counters counters = sequencer_counters(scheduler->sequencer);
    capture_add_losses(scheduler->capture, &counters);
    return scheduler->setup.config->slice.count
               ? boundaries_counters(&scheduler->boundaries, &counters)
               : counters;
}

void scheduler_select(struct scheduler *scheduler, unsigned source, const uint8_t *block,
                      int64_t arrival_ns)
{
    struct pending *pending = &scheduler->pending[source];
    if (pending->block != block)
        issue_upload(scheduler, pending);
    pending->block = block;
    scheduler->source = source;
    if (!scheduler->arrival_ns && scheduler->capture->is_live)
        scheduler->arrival_ns = arrival_ns;
}

/* Copies a payload that the sequencer held back into pinned memory, because the sequencer's own
 * copy is not pinned and is valid only as long as its event. Returns NULL after a failure. */
static const uint8_t *pin_copy(struct scheduler *scheduler, const uint8_t *payload, size_t bytes)
{
    if (scheduler->held_block_used + bytes > scheduler->engine->block_bytes) {
        if (!issue_batch(scheduler, 0, false, scheduler->watermark) ||
            jobs_wait(scheduler->jobs, 0) < 0)
            return NULL;
        scheduler->held_block_used = 0;
    }
    uint8_t *copy =
        memcpy(scheduler->resources.held_block + scheduler->held_block_used, payload, bytes);
    scheduler->held_block_used += bytes;
    return copy;
}

static void place(struct scheduler *scheduler, const struct seq_event *event)
{
    unsigned substream = event->substream;
    int64_t position = event->bits.begin;
    uint32_t bits = (uint32_t)(event->bits.end - position);
    const uint8_t *payload = event->payload;
    if (position + bits > scheduler->writable_until_bit)
        issue_wait_for_space(scheduler, position + bits);
    if (position >= scheduler->levels.due[substream])
        levels_measure(&scheduler->levels, &scheduler->resources.plan, substream, position, payload,
                       bits);
    struct pending *pending = &scheduler->pending[scheduler->source];
    if ((uintptr_t)payload - (uintptr_t)pending->block >= scheduler->engine->block_bytes) {
        pending = &scheduler->pending[scheduler->capture->n_rx_queues];
        payload = pin_copy(scheduler, payload, (bits + 7) / 8);
    }
    if (pending->runs.count == MAX_RUNS)
        issue_upload(scheduler, pending);
    if (payload)
        runs_add(&pending->runs, substream, position, payload, bits);
}

static void add_gap(struct scheduler *scheduler, const struct seq_event *event)
{
    gaps_add(&scheduler->framer.gaps, &scheduler->resources.plan, event->substream, event->bits);
    recorder_add_gap(&scheduler->recorder, event->substream, event->bits);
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

static void warn_of_empty_rows(const struct plan *plan)
{
    for (unsigned i = 0; i < plan->config->n_outputs; i++) {
        const struct output_config *output = &plan->config->outputs[i];
        if (!plan->params.shape.layouts[i].bins)
            log_repeating(LEVEL_WARNING,
                          "no bin has its centre in the band of %s, which gets no rows until the "
                          "tuning changes",
                          output->path);
        else if (output->products & PRODUCT_BIT(PRODUCT_KURTOSIS) && plan->outputs[i].average < 2)
            log_repeating(LEVEL_WARNING,
                          "kurtosis needs at least two frames in a row, so in %s it is NaN; raise "
                          "its integration",
                          output->path);
    }
}

static int check_alignment(const struct config *config, const struct segment *segment,
                           struct error *err)
{
    if (config->fft.align == ALIGN_COUNTER && !segment->has_sample_count)
        return config_refuse(
            config, &config->fft.align, err,
            "these packets have neither a count of samples nor a running timestamp to align to");
    return 0;
}

/* A pipe is mostly a running radio. Its rows would be dated 1970, where nothing else in the file or
 * its name could show that, and each run would want the same names. */
static int check_dated(const struct scheduler *scheduler, const struct config *config,
                       struct error *err)
{
    const struct reader *reader = &scheduler->capture->rx_queues[0].source.reader;
    if (reader->is_regular || scheduler->segment.number > 0 ||
        strcmp(scheduler->segment.time_source, "none") != 0)
        return 0;
    for (unsigned i = 0; i < config->n_listed; i++) {
        const char *path = config->outputs[i].path;
        if (output_kind(path) == &output_csv || naming_has_fields(path))
            return error_usage(err,
                               "%s needs the time of day, which %s does not give; set "
                               "input.start_time, to \"now\" if the samples are live",
                               path, reader->name);
    }
    return 0;
}

/* Moves the segment's start to the first frame at or after sample `from` of the sample ring, and
 * returns that frame's first sample. */
static int64_t align_segment(struct segment *segment, const struct config *config, int64_t from)
{
    int64_t lead_in = framer_lead_in(config, segment->first_count, from);
    segment_skip(segment, lead_in);
    if (config->fft.align != ALIGN_COUNTER)
        segment->start_fraction_ns = 0;
    return from + lead_in;
}

static int allocate(struct scheduler *scheduler, const struct setup *setup, struct error *err)
{
    atomic_store(&scheduler->is_planning, true);
    int rc = resources_allocate(&scheduler->resources, setup, &scheduler->segment, err);
    atomic_store(&scheduler->is_planning, false);
    return rc;
}

static void limit_to_slice(struct scheduler *scheduler)
{
    if (scheduler->setup.config->slice.count && scheduler->is_running)
        framer_limit_rows(&scheduler->framer,
                          boundaries_samples(&scheduler->boundaries, scheduler->segments));
}

/* Starts the segment's rows, with frame 0 at sample `origin` of the sample ring. */
static void begin_rows(struct scheduler *scheduler, int64_t origin)
{
    log_segment(&scheduler->segment);
    warn_of_empty_rows(&scheduler->resources.plan);
    framer_begin(&scheduler->framer, &scheduler->resources.plan, &scheduler->resources.window,
                 scheduler->segment.first_count, origin);
    recorder_begin(&scheduler->recorder, &scheduler->resources.plan,
                   scheduler->resources.row_desc[0], origin);
    memset(scheduler->has_rows, 0, sizeof(scheduler->has_rows));
    scheduler->writable_until_bit = 0;
    scheduler->held_block_used = 0;
    scheduler->is_running = true;
    limit_to_slice(scheduler);
}

static void begin_segment(struct scheduler *scheduler, const struct segment *segment)
{
    struct error err;
    if (jobs_wait(scheduler->jobs, 0) < 0)
        return;
    scheduler->segment = segment_copy(segment, scheduler->signals);
    scheduler->segment.number = scheduler->segments++;
    int64_t origin = align_segment(&scheduler->segment, scheduler->setup.config, 0);
    if (check_alignment(scheduler->setup.config, segment, &err) < 0 ||
        check_dated(scheduler, scheduler->setup.config, &err) < 0 ||
        allocate(scheduler, &scheduler->setup, &err) < 0) {
        /* After the first segment, or on a live source, this is no usage error: a restart may well
         * succeed. */
        err.usage &= scheduler->segments == 1 && !scheduler->capture->is_live;
        jobs_fail(scheduler->jobs, &err);
        return;
    }
    gaps_clear(&scheduler->framer.gaps);
    gaps_clear(&scheduler->recorder.gaps);
    levels_begin(&scheduler->levels, &scheduler->resources.plan, segment,
                 scheduler->capture->is_live);
    scheduler->oldest_needed_bit = scheduler->watermark = 0;
    begin_rows(scheduler, origin);
}

static void end_segment(struct scheduler *scheduler, int64_t position)
{
    if (!scheduler->is_running)
        return;
    issue_frames(scheduler, position, 1);
    issue_batch(scheduler, 0, true, position);
    issue_snapshots(scheduler, position, INT64_MAX);
    scheduler->is_running = false;
}

static void pass_marker(struct scheduler *scheduler, enum slice_marker which, int64_t position)
{
    struct boundary boundary = {true, scheduler->segments, INT64_MAX};
    if (scheduler->is_running) {
        boundary.sample = plan_samples_in(&scheduler->resources.plan, position);
        boundary.time_ns =
            segment_time_ns(&scheduler->segment, boundary.sample - scheduler->framer.origin);
    }
    boundary.counters = sequencer_counters(scheduler->sequencer);
    *(which == MARKER_BEGIN ? &scheduler->boundaries.begin : &scheduler->boundaries.end) = boundary;
    limit_to_slice(scheduler);
}

static void handle_events(struct scheduler *scheduler)
{
    for (const struct seq_event *event; (event = sequencer_pop(scheduler->sequencer));) {
        if (event->kind == SEQ_BEGIN)
            begin_segment(scheduler, event->segment);
        else if (event->kind == SEQ_MARKER)
            pass_marker(scheduler, event->marker, event->bits.end);
        else if (!scheduler->is_running)
            continue;
        else if (event->kind == SEQ_DATA)
            place(scheduler, event);
        else if (event->kind == SEQ_GAP)
            add_gap(scheduler, event);
        else if (event->kind == SEQ_WATERMARK)
            scheduler->watermark = event->bits.end / 8 * 8;
        else
            end_segment(scheduler, event->bits.end);
    }
}

void scheduler_push(struct scheduler *scheduler, const struct packet *packet)
{
    sequencer_push(scheduler->sequencer, packet);
    handle_events(scheduler);
}

void scheduler_advance_time(struct scheduler *scheduler, int64_t published_until_ns)
{
    sequencer_advance_time(scheduler->sequencer, published_until_ns);
    handle_events(scheduler);
}

/* Returns the watermark as it stands now, or 0 between segments. */
static int64_t update_watermark(struct scheduler *scheduler)
{
    sequencer_report_watermark(scheduler->sequencer);
    handle_events(scheduler);
    return scheduler->is_running ? scheduler->watermark : 0;
}

/* Warns if a little loss has spoilt every frame for a while, as it does when frames are long. */
static void warn_of_spoilt_frames(struct scheduler *scheduler)
{
    const struct framer *framer = &scheduler->framer;
    const struct config *config = scheduler->setup.config;
    struct last_used *last = &scheduler->last_used;
    double frame = (double)config_frame_samples(config);
    double span =
        ((double)framer->next_frame - (double)last->next_frame) * (double)config_hop(config);
    bool has_used = framer->counts.total != last->frames;
    if (!has_used && span >= 0 && span < 4 * frame)
        return;
    uint64_t missing = sequencer_counters(scheduler->sequencer).samples_missing;
    double share = (double)(missing - last->samples_missing) / span / scheduler->segment.n_signals;
    if (!has_used && share > 0 && share < 0.2 && !config->slice.count)
        log_repeating(LEVEL_WARNING,
                      "rows are empty because every frame of %.0f samples lacks some (%.2g%% are "
                      "lost); raise fft.max_missing, or lower fft.size",
                      frame, 100 * share);
    *last = (struct last_used){framer->counts.total, framer->next_frame, missing};
}

void scheduler_flush(struct scheduler *scheduler, bool more)
{
    int64_t watermark = update_watermark(scheduler);
    if (scheduler->is_running)
        issue_frames(scheduler, watermark, more ? scheduler->resources.plan.batch_frames : 1);
    if (scheduler->is_running)
        warn_of_spoilt_frames(scheduler);
    if (scheduler->capture->is_live)
        rate_meter_update(&scheduler->rate_meter, sequencer_progress(scheduler->sequencer),
                          (double)scheduler->segment.rate_hz);
    if (!scheduler->is_running || !framer_ready(&scheduler->framer, watermark))
        scheduler->arrival_ns = 0;
    /* Only a finished job returns blocks to their rings, so issue one even if it has no frames. */
    bool has_blocks = false;
    for (unsigned i = 0; i < scheduler->capture->n_rx_queues; i++)
        has_blocks |= scheduler->released[i] != scheduler->capture->rx_queues[i].ring.read_block;
    if (has_blocks)
        issue_batch(scheduler, 0, false, watermark);
    issue_snapshots(scheduler, watermark, scheduler->oldest_needed_bit);
}

bool scheduler_slice_is_done(const struct scheduler *scheduler)
{
    return scheduler->boundaries.end.is_passed &&
           (!scheduler->is_running || !framer_has_rows_ahead(&scheduler->framer));
}

void scheduler_finish(struct scheduler *scheduler)
{
    if (scheduler_slice_is_done(scheduler)) {
        end_segment(scheduler, update_watermark(scheduler));
        return;
    }
    sequencer_finish(scheduler->sequencer);
    handle_events(scheduler);
}

int scheduler_reload(struct scheduler *scheduler, const struct setup *setup, struct error *err)
{
    bool was_running = scheduler->is_running;
    struct segment *segment = &scheduler->segment;
    if (setup->config->slice.count)
        return error_usage(err, "a slice must be done with one config");
    if ((was_running && (config_check_signal_count(setup->config, segment->n_signals, err) < 0 ||
                         check_alignment(setup->config, segment, err) < 0)) ||
        resources_check(&scheduler->resources, setup, segment, 0, err) < 0)
        return -1;

    end_segment(scheduler, update_watermark(scheduler));
    if (jobs_wait(scheduler->jobs, 0) < 0)
        return error_set(err, "the run has failed");
    int64_t from = was_running ? framer_next_sample(&scheduler->framer) : 0;
    if (was_running) {
        segment_skip(segment, from - scheduler->framer.origin);
        segment->number = scheduler->segments++;
        segment->reason = "the config was reloaded";
    }
    const struct segment unaligned = *segment;
    int64_t origin = align_segment(segment, setup->config, from);
    struct error restore_err;
    int rc = allocate(scheduler, setup, err);
    if (rc == 0) {
        scheduler->setup = *setup;
        sequencer_reconfigure(scheduler->sequencer, setup->config);
    } else {
        *segment = unaligned;
        origin = align_segment(segment, scheduler->setup.config, from);
        if (allocate(scheduler, &scheduler->setup, &restore_err) < 0) {
            jobs_fail(scheduler->jobs, &restore_err);
            return -1;
        }
    }
    if (was_running)
        begin_rows(scheduler, origin);
    return rc;
}

void scheduler_open(struct scheduler *scheduler, struct engine *engine, struct jobs *jobs,
                    struct capture *capture, struct snapshots *snapshots, const struct view *view)
{
    const struct config *config = capture->config;
    scheduler->engine = scheduler->resources.engine = engine;
    scheduler->jobs = scheduler->resources.jobs = jobs;
    scheduler->capture = capture;
    scheduler->recorder.snapshots = scheduler->resources.snapshots = snapshots;
    scheduler->view = view;
    scheduler->pending = memory_new(capture->n_rx_queues + 1, sizeof(*scheduler->pending));
    scheduler->sequencer = sequencer_create(&(struct sequencer_setup){
        .config = config,
        .probe = &capture->probe,
        .n_sources = capture_count_sources(capture),
        .is_live = capture->is_live,
        .has_arrival_times = capture->has_arrival_times,
        .opened_ns = capture->rx_queues[0].source.reader.opened_ns,
    });
    bool per_source = protocol_probe_current(&capture->probe)->counting(&config->input).per_source;
    scheduler->segment =
        plan_guess_segment(scheduler->signals, config, per_source ? capture->n_rx_queues : 1);
}

void scheduler_close(struct scheduler *scheduler)
{
    sequencer_destroy(scheduler->sequencer);
    resources_free(&scheduler->resources);
    gaps_clear(&scheduler->framer.gaps);
    gaps_clear(&scheduler->recorder.gaps);
    free(scheduler->recorder.operator_request);
    free(scheduler->pending);
}
