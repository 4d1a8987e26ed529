#include "pipeline/scheduler.h"

#include "base/clock.h"

#include <limits.h>

struct counters scheduler_counters(const struct scheduler *scheduler)
{
    struct counters counters = sequencer_counters(scheduler->sequencer);
    capture_add_losses(scheduler->segments.setup.capture, &counters);
    return scheduler->segments.config->slice.count
               ? boundaries_counters(&scheduler->boundaries, &counters)
               : counters;
}

static struct progress progress_of(const struct scheduler *scheduler)
{
    return (struct progress){scheduler_counters(scheduler), scheduler->rate_meter.measured_hz,
                             scheduler->arrival_ns, scheduler->busy_since_ns};
}

static void issue_frames(struct scheduler *scheduler, bool only_full)
{
    struct progress progress = progress_of(scheduler);
    segments_issue_frames(&scheduler->segments, &progress, only_full);
}

static void begin_segment(struct scheduler *scheduler, const struct segment *segment)
{
    struct progress progress = progress_of(scheduler);
    segments_begin(&scheduler->segments, &progress, segment);
    levels_begin(&scheduler->levels, segment, scheduler->segments.setup.capture->is_live);
}

static void end_segment(struct scheduler *scheduler)
{
    struct progress progress = progress_of(scheduler);
    segments_end(&scheduler->segments, &progress);
}

static void place(struct scheduler *scheduler, const struct seq_event *event)
{
    struct uploads *uploads = &scheduler->uploads;
    if (event->bits.end > uploads->writable_until_bit) {
        if (event->bits.end > uploads_limit(uploads))
            issue_frames(scheduler, false);
        if (!scheduler->segments.is_running)
            return;
        uploads_wait_for_space(uploads, event->bits.end);
    }
    if (event->bits.begin >= scheduler->levels.due[event->substream])
        levels_measure(&scheduler->levels, &scheduler->ring.segment, event->substream,
                       event->bits.begin, event->payload,
                       (uint32_t)(event->bits.end - event->bits.begin));
    if (scheduler->ring.log.n_values)
        packet_log_add(&scheduler->ring.log, event->substream, event->bits, event->header,
                       event->time_ns);
    uploads_add(uploads, event->substream, event->bits, event->payload);
}

static void pass_marker(struct scheduler *scheduler, enum slice_marker which, int64_t position)
{
    struct boundary boundary = {true, scheduler->segments.count, INT64_MAX, 0,
                                sequencer_counters(scheduler->sequencer)};
    if (scheduler->segments.is_running) {
        boundary.sample = segment_samples_in(&scheduler->ring.segment, position);
        boundary.time_ns = gate_segment(&scheduler->segments.config->fft, &scheduler->ring.segment,
                                        boundary.sample)
                               .start_ns;
    }
    boundaries_pass(&scheduler->boundaries, which != MARKER_BEGIN, boundary);
    uploads_set_counting(&scheduler->uploads, which == MARKER_BEGIN);
    segments_update_gates(&scheduler->segments);
}

static void handle_events(struct scheduler *scheduler)
{
    for (const struct seq_event *event; (event = sequencer_pop(scheduler->sequencer));) {
        if (event->kind == SEQ_BEGIN) {
            begin_segment(scheduler, event->segment);
        } else if (event->kind == SEQ_MARKER) {
            pass_marker(scheduler, event->marker, event->bits.end);
        } else if (!scheduler->segments.is_running) {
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
    const struct capture *capture = scheduler->segments.setup.capture;
    if (!scheduler->arrival_ns && capture->is_live)
        scheduler->arrival_ns = capture_has_own_clock(capture) ? clock_monotonic_ns() : arrival_ns;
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
    segments_update_gates(&scheduler->segments);
    sequencer_report_watermark(scheduler->sequencer);
    handle_events(scheduler);
    issue_frames(scheduler, more);
    if (scheduler->segments.setup.capture->is_live && !scheduler->segments.config->is_benchmark &&
        !scheduler->segments.config->input.record_samples)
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
    for (unsigned i = 0; i < scheduler->segments.batcher.n_outputs && is_done; i++) {
        const struct analysis_output *output = scheduler->segments.batcher.outputs[i];
        is_done = output->resources.output->role == ROLE_VIEW || !gate_frames_left(&output->gate);
    }
    return is_done;
}

bool scheduler_is_done(const struct scheduler *scheduler)
{
    return segments_must_end(&scheduler->segments) || sequencer_is_done(scheduler->sequencer) ||
           slice_is_done(scheduler) || jobs_failed(scheduler->segments.setup.jobs, NULL);
}

void scheduler_finish(struct scheduler *scheduler)
{
    if (!slice_is_done(scheduler))
        sequencer_finish(scheduler->sequencer);
    handle_events(scheduler);
    end_segment(scheduler);
}

int scheduler_apply(struct scheduler *scheduler, const struct change *change,
                    struct sample_buffer *spare, struct error *err)
{
    bool is_scan = change->config->outputs->is_started;
    bool sets_radio = !is_scan && config_sets_radio(scheduler->segments.config, change->config);
    /* A retune takes effect at the watermark, and what has come already is of the old tuning. */
    if (sets_radio || (!is_scan && config_is_retuned(scheduler->segments.config, change->config))) {
        sequencer_catch_up(scheduler->sequencer);
        handle_events(scheduler);
    }
    if (scheduler->segments.is_running)
        scheduler_flush(scheduler, false);
    struct progress progress = progress_of(scheduler);
    struct signal_info signals[MAX_SIGNALS];
    struct segment segment = segments_current(&scheduler->segments);
    segment = segment_copy(&segment, signals);
    struct capture *capture = scheduler->segments.setup.capture;
    if (sets_radio && capture_check_reload(capture, change->config, err) < 0)
        return -1;
    if (!is_scan && scheduler->segments.is_running)
        sequencer_tune(scheduler->sequencer, change->config, &segment);
    else if (!is_scan)
        plan_tune(&segment, &change->config->input);
    if (segments_apply(&scheduler->segments, &progress, change, &segment, spare, err) < 0)
        return -1;
    if (!is_scan)
        sequencer_reconfigure(scheduler->sequencer, change->config);
    /* The radio is about to begin a segment, and the few samples until then are worth no file. */
    for (unsigned i = 0; i < change->n_outputs && sets_radio; i++)
        analysis_output_enable(change->outputs[i], false, 0);
    if (sets_radio)
        capture_reload(capture, change->config);
    return 0;
}

void scheduler_open(struct scheduler *scheduler, struct segments_setup setup)
{
    struct capture *capture = setup.capture;
    const struct config *config = capture->config;
    setup.ring = &scheduler->ring;
    setup.uploads = &scheduler->uploads;
    setup.boundaries = &scheduler->boundaries;
    packet_log_open(&scheduler->ring.log, &config->input);
    uploads_init(setup.uploads, setup.jobs, capture, setup.ring);
    segments_open(&scheduler->segments, &setup);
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
    sample_ring_begin(&scheduler->ring, &guess);
}

void scheduler_close(struct scheduler *scheduler)
{
    if (!scheduler->sequencer)
        return;
    sequencer_destroy(scheduler->sequencer);
    uploads_close(&scheduler->uploads);
    sample_ring_close(&scheduler->ring, scheduler->segments.setup.jobs->engine);
    segments_close(&scheduler->segments);
}
