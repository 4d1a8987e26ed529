#include "pipeline/dispatcher.h"

#include "base/clock.h"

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
    const struct capture *capture = scheduler->capture;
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
    if (scheduler->is_running && (!stats->n_signals || dispatcher->has_reloaded))
        stats->resumed_ns = clock_monotonic_ns();
    dispatcher->has_reloaded = false;
    if (scheduler->is_running && stats->segments != scheduler->segments)
        for (unsigned i = 0; i < scheduler->setup.config->n_outputs; i++)
            stats->first_row_s[i] =
                (double)(framer_first_row_end(&scheduler->framer, i) / scheduler->segment.rate_hz);
    stats->has_all_signals = sequencer_progress(scheduler->sequencer).has_all;
    stats->measured_rate_hz = scheduler->is_running ? scheduler->rate_meter.measured_hz : 0;
    stats->counters = counters;
    stats->segments = scheduler->segments;
    stats->frames = scheduler->framer.counts.total;
    stats->rate_hz = (double)scheduler->segment.rate_hz;
    stats->format = scheduler->segment.format;
    stats->clock_offset_s = sequencer_clock_offset_s(scheduler->sequencer);
    stats->n_signals = scheduler->is_running ? scheduler->levels.n_signals : 0;
    memcpy(stats->levels, scheduler->levels.signals, stats->n_signals * sizeof(struct level));
    monitor_leave(&dispatcher->shared_stats->monitor);
}

static bool must_stop(const struct scheduler *scheduler)
{
    return setup_has_stopped_writer(&scheduler->setup) || sequencer_is_done(scheduler->sequencer) ||
           scheduler_slice_is_done(scheduler) || jobs_failed(scheduler->jobs, NULL);
}

static void answer_reload(struct dispatcher *dispatcher)
{
    if (atomic_load(&dispatcher->reload_state) != RELOAD_ASKED)
        return;
    int rc = scheduler_reload(&dispatcher->scheduler, &dispatcher->proposal, &dispatcher->refusal);
    dispatcher->has_reloaded = rc == 0;
    atomic_store(&dispatcher->reload_state, rc < 0 ? RELOAD_REFUSED : RELOAD_DONE);
    wakeup_signal(dispatcher->main_wakeup);
}

static void *run_dispatcher(void *argument)
{
    struct dispatcher *dispatcher = argument;
    struct scheduler *scheduler = &dispatcher->scheduler;
    while (!must_stop(scheduler)) {
        int64_t published_until_ns;
        atomic_fetch_add(&scheduler->heartbeats, 1);
        answer_reload(dispatcher);
        if (scheduler->capture->is_live)
            sequencer_set_utc_offset(scheduler->sequencer, clock_utc_offset_ns());
        bool has_pushed = push_packets(scheduler, &published_until_ns);
        if (!has_pushed && published_until_ns == PUBLISHED_ALL)
            break;
        if (!has_pushed)
            scheduler_advance_time(scheduler, published_until_ns);
        scheduler_flush(scheduler, has_backlog(scheduler->capture) && has_pushed);
        publish_stats(dispatcher);
        if (!has_pushed)
            wakeup_wait(&dispatcher->work, 100 * NS_PER_MS);
    }
    scheduler_finish(scheduler);
    publish_stats(dispatcher);
    jobs_close(scheduler->jobs);
    jobs_wait(scheduler->jobs, 0);
    atomic_store(&dispatcher->has_finished, true);
    wakeup_signal(dispatcher->main_wakeup);
    return NULL;
}

int dispatcher_start(struct dispatcher *dispatcher, struct error *err)
{
    return thread_start(&dispatcher->thread, "dispatcher", run_dispatcher, dispatcher, err);
}
