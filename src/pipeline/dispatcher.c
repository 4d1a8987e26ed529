#include "pipeline/dispatcher.h"

#include "base/clock.h"

struct dispatcher_request {
    const struct change *change;
    struct sample_buffer spare;
    struct error *err;
    int rc;
};

/* The packets that are ready to be read from one source's ring. */
struct front {
    const struct packet *packets;
    size_t count;
    /* The next packet's arrival time or, with no packets, the earliest that it can be. */
    int64_t time_ns;
};

static struct front peek_front(struct ring *ring)
{
    /* Load the time before the count, or a packet published in between is merged out of order. */
    struct front front = {.time_ns = atomic_load(&ring->published_until_ns)};
    front.count = ring_peek(ring, &front.packets);
    if (front.count)
        front.time_ns = front.packets->arrival_ns;
    return front;
}

/* Returns the index of the front with the earliest time, and sets `limit_ns` to the second earliest
 * time. In a tie, a front that has packets wins. */
static unsigned earliest(const struct front *fronts, unsigned count, int64_t *limit_ns)
{
    unsigned best = 0;
    *limit_ns = INT64_MAX;
    for (unsigned i = 1; i < count; i++) {
        bool is_before = fronts[i].time_ns < fronts[best].time_ns ||
                         (fronts[i].time_ns == fronts[best].time_ns && !fronts[best].count);
        *limit_ns = MIN(*limit_ns, fronts[is_before ? best : i].time_ns);
        best = is_before ? i : best;
    }
    return best;
}

/* Pushes packets into the sequencer in order of arrival. Stops when one ring's front is used up,
 * because that ring's next packets may be older than those of the other rings. Returns false if
 * nothing was pushed; no later packet will then have arrived before `published_until_ns`. */
static bool push_packets(struct scheduler *scheduler, int64_t *published_until_ns)
{
    const struct capture *capture = scheduler->segments.setup.capture;
    struct front fronts[MAX_SOURCES] = {0};
    for (unsigned i = 0; i < capture->n_rx_queues; i++)
        fronts[i] = peek_front(&capture->rx_queues[i].ring);

    for (bool has_pushed = false;; has_pushed = true) {
        int64_t limit_ns;
        unsigned source = earliest(fronts, capture->n_rx_queues, &limit_ns);
        struct front *front = &fronts[source];
        struct ring *ring = &capture->rx_queues[source].ring;
        *published_until_ns = front->time_ns;
        if (!front->count)
            return has_pushed;

        scheduler_select(scheduler, source, ring->blocks[ring->read_block % ring->n_blocks].data,
                         front->time_ns);
        do {
            /* Another processor wrote the list, so each line of it is a cache miss. */
            __builtin_prefetch(front->packets + 16);
            __builtin_prefetch((const char *)(front->packets + 16) + 64);
            if (front->count > 8 && front->packets[8].keeps_header)
                __builtin_prefetch(front->packets[8].payload - front->packets[8].header_bytes);
            scheduler_push(scheduler, front->packets++);
            ring->consumed++;
        } while (--front->count && front->packets->arrival_ns <= limit_ns);
        if (!front->count)
            return true;
        front->time_ns = front->packets->arrival_ns;
    }
}

/* Whether any ring has unread packets in a sealed block, so that a full batch is worth waiting
 * for. */
static bool has_backlog(const struct capture *capture)
{
    bool behind = false;
    for (unsigned i = 0; i < capture->n_rx_queues; i++) {
        struct ring *ring = &capture->rx_queues[i].ring;
        const struct packet *packets;
        behind |= ring_peek(ring, &packets) && ring->read_block < atomic_load(&ring->sealed);
    }
    return behind;
}

static void publish_stats(struct dispatcher *dispatcher)
{
    const struct scheduler *scheduler = &dispatcher->scheduler;
    struct counters counters = scheduler_counters(scheduler);
    struct pipeline_stats *stats = &dispatcher->shared_stats->stats;
    monitor_enter(&dispatcher->shared_stats->monitor);
    if (counters.packets != stats->counters.packets) {
        stats->last_placed_ns = clock_monotonic_ns();
        if (!stats->counters.packets)
            stats->first_placed_ns = stats->last_placed_ns;
    }
    if (scheduler->segments.is_running && !stats->n_signals)
        stats->resumed_ns = clock_monotonic_ns();
    stats->has_all_signals = sequencer_progress(scheduler->sequencer).has_all;
    stats->measured_rate_hz =
        scheduler->segments.is_running ? scheduler->rate_meter.measured_hz : 0;
    stats->counters = counters;
    stats->segments = scheduler->segments.count;
    stats->rate_hz = (double)scheduler->ring.segment.rate_hz;
    stats->format = scheduler->ring.segment.format;
    stats->clock_offset_s = sequencer_clock_offset_s(scheduler->sequencer);
    stats->n_signals = scheduler->segments.is_running ? scheduler->levels.n_signals : 0;
    memcpy(stats->levels, scheduler->levels.signals, stats->n_signals * sizeof(struct level));
    monitor_leave(&dispatcher->shared_stats->monitor);
}

/* Answers the builder's request, if any, and tells it of the segment. */
static void serve_builder(struct dispatcher *dispatcher)
{
    struct scheduler *scheduler = &dispatcher->scheduler;
    monitor_enter(&dispatcher->monitor);
    struct dispatcher_request *request = dispatcher->request;
    if (request)
        request->rc = scheduler_apply(scheduler, request->change, &request->spare, request->err);
    struct segment segment = segments_current(&scheduler->segments);
    segment.number = scheduler->segments.count;
    if (request || segment.number != dispatcher->segment.number ||
        segment.reason != dispatcher->segment.reason)
        dispatcher->segment = segment_copy(&segment, dispatcher->signals);
    dispatcher->ring = scheduler->ring.params.buffer;
    dispatcher->request = NULL;
    monitor_leave_changed(&dispatcher->monitor);
}

int dispatcher_apply(struct dispatcher *dispatcher, const struct change *change, struct error *err)
{
    const struct segments_setup *setup = &dispatcher->scheduler.segments.setup;
    struct dispatcher_request request = {change, .err = err,
                                         .rc = error_set(err, "the run has ended")};
    struct signal_info signals[MAX_SIGNALS];
    monitor_enter(&dispatcher->monitor);
    struct segment segment = segment_copy(&dispatcher->segment, signals);
    const struct fitting fitting = {setup->transforms,       change->config,   &segment,
                                    setup->capture->is_live, dispatcher->ring, &request.spare};
    monitor_leave(&dispatcher->monitor);

    plan_tune(&segment, &change->config->input);
    if (analysis_outputs_fit(change->outputs, change->n_outputs, &fitting, err) == 0) {
        monitor_enter(&dispatcher->monitor);
        dispatcher->request = &request;
        wakeup_signal(&dispatcher->work);
        while (dispatcher->request && !atomic_load(&dispatcher->has_finished))
            monitor_wait(&dispatcher->monitor);
        dispatcher->request = NULL;
        monitor_leave(&dispatcher->monitor);
    }
    sample_buffer_free(&request.spare, setup->jobs->engine);
    return request.rc;
}

static void *run_dispatcher(void *argument)
{
    struct dispatcher *dispatcher = argument;
    struct scheduler *scheduler = &dispatcher->scheduler;
    const struct segments_setup *setup = &scheduler->segments.setup;
    while (!scheduler_is_done(scheduler)) {
        int64_t published_until_ns;
        jobs_heartbeat(setup->jobs);
        if (setup->capture->is_live)
            sequencer_set_utc_offset(scheduler->sequencer, capture_utc_offset_ns(setup->capture));
        bool has_pushed = push_packets(scheduler, &published_until_ns);
        if (!has_pushed && published_until_ns == PUBLISHED_ALL)
            break;
        if (!has_pushed)
            scheduler_advance_time(scheduler, published_until_ns);
        scheduler_flush(scheduler, has_backlog(setup->capture) && has_pushed);
        serve_builder(dispatcher);
        publish_stats(dispatcher);
        if (!has_pushed)
            wakeup_wait(&dispatcher->work, 100 * NS_PER_MS);
    }
    scheduler_finish(scheduler);
    publish_stats(dispatcher);
    jobs_close(setup->jobs);
    jobs_wait(setup->jobs, 0);
    monitor_enter(&dispatcher->monitor);
    atomic_store(&dispatcher->has_finished, true);
    monitor_leave_changed(&dispatcher->monitor);
    wakeup_signal(setup->main_wakeup);
    return NULL;
}

void dispatcher_init(struct dispatcher *dispatcher, struct shared_stats *shared_stats)
{
    dispatcher->shared_stats = shared_stats;
    monitor_init(&dispatcher->monitor);
}

int dispatcher_prepare(struct dispatcher *dispatcher, const struct change *change,
                       struct error *err)
{
    struct dispatcher_request request = {change, .err = err};
    if (wakeup_open(&dispatcher->work, err) < 0 ||
        uploads_allocate(&dispatcher->scheduler.uploads, err) < 0)
        return -1;
    dispatcher->request = &request;
    serve_builder(dispatcher);
    sample_buffer_free(&request.spare, dispatcher->scheduler.segments.setup.jobs->engine);
    return request.rc;
}

int dispatcher_start(struct dispatcher *dispatcher, struct error *err)
{
    return thread_start(&dispatcher->thread, "dispatcher", run_dispatcher, dispatcher, err);
}

void dispatcher_close(struct dispatcher *dispatcher)
{
    scheduler_close(&dispatcher->scheduler);
    wakeup_close(&dispatcher->work);
    monitor_destroy(&dispatcher->monitor);
}
