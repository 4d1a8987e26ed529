#include "pipeline/dispatcher.h"

#include "base/clock.h"

/* What one ring has to offer. */
struct front {
    const struct packet *packets;
    size_t count;
    int64_t time_ns; /* its next packet's arrival, or the earliest that one can have */
};

static struct front look(struct ring *ring)
{
    /* Read first: the horizon vouches only for what was published before it. */
    struct front front = {.time_ns = atomic_load(&ring->horizon_ns)};
    front.count = ring_peek(ring, &front.packets);
    if (front.count)
        front.time_ns = front.packets->arrival_ns;
    return front;
}

/* The front that comes first, with in `limit_ns` the time of the next. A tie goes to packets. */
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

/* Feeds packets until a ring's offer runs out, since what follows it may be older than the
 * others'. Returns false if there were none, with the time up to which none will come. */
static bool feed(struct issuer *issuer, int64_t *horizon_ns)
{
    const struct capture *capture = issuer->capture;
    struct front fronts[MAX_SOURCES] = {0};
    for (unsigned i = 0; i < capture->n_feeds; i++)
        fronts[i] = look(&capture->feeds[i].ring);

    for (bool has_fed = false;; has_fed = true) {
        int64_t limit_ns;
        unsigned source = earliest(fronts, capture->n_feeds, &limit_ns);
        struct front *front = &fronts[source];
        struct ring *ring = &capture->feeds[source].ring;
        *horizon_ns = front->time_ns;
        if (!front->count)
            return has_fed;

        issuer_select(issuer, source, ring->blocks[ring->reading % ring->n_blocks].data,
                      front->time_ns);
        do {
            sequencer_feed(issuer->sequencer, front->packets++);
            ring->taken++;
        } while (--front->count && front->packets->arrival_ns <= limit_ns);
        if (!front->count)
            return true;
        front->time_ns = front->packets->arrival_ns;
    }
}

/* Whether a ring has a whole block waiting, so that a fuller batch is worth waiting for. */
static bool is_behind(const struct capture *capture)
{
    bool behind = false;
    for (unsigned i = 0; i < capture->n_feeds; i++) {
        struct ring *ring = &capture->feeds[i].ring;
        const struct packet *packets;
        behind |= ring_peek(ring, &packets) && ring->reading < atomic_load(&ring->sealed);
    }
    return behind;
}

static void post(struct dispatcher *dispatcher)
{
    const struct issuer *issuer = &dispatcher->issuer;
    struct counters counters = issuer_counters(issuer);
    struct figures *figures = &dispatcher->board->figures;
    monitor_enter(&dispatcher->board->monitor);
    if (counters.packets != figures->counters.packets) {
        figures->last_placed_ns = clock_monotonic_ns();
        if (!figures->counters.packets)
            figures->first_placed_ns = figures->last_placed_ns;
    }
    figures->counters = counters;
    figures->segments = issuer->segments;
    figures->frames = issuer->framer.counts.total;
    figures->rate_hz = (double)issuer->segment.rate_hz;
    figures->format = issuer->segment.format;
    figures->clock_offset_s = sequencer_clock_offset_s(issuer->sequencer);
    figures->n_signals = issuer->is_running ? issuer->levels.n_signals : 0;
    memcpy(figures->levels, issuer->levels.signals, figures->n_signals * sizeof(struct level));
    monitor_leave(&dispatcher->board->monitor);
}

static bool must_stop(const struct issuer *issuer)
{
    return setup_has_given_up(&issuer->setup) || sequencer_is_done(issuer->sequencer) ||
           issuer_has_done_slice(issuer) || jobs_failed(issuer->jobs, NULL);
}

static void answer_reload(struct dispatcher *dispatcher)
{
    if (atomic_load(&dispatcher->reload_state) != RELOAD_ASKED)
        return;
    int rc = issuer_reload(&dispatcher->issuer, &dispatcher->proposal, &dispatcher->refusal);
    atomic_store(&dispatcher->reload_state, rc < 0 ? RELOAD_REFUSED : RELOAD_DONE);
    bell_ring(dispatcher->attention);
}

static void *run_dispatcher(void *argument)
{
    struct dispatcher *dispatcher = argument;
    struct issuer *issuer = &dispatcher->issuer;
    while (!must_stop(issuer)) {
        int64_t horizon_ns;
        atomic_fetch_add(&issuer->turns, 1);
        answer_reload(dispatcher);
        bool has_fed = feed(issuer, &horizon_ns);
        if (!has_fed && horizon_ns == HORIZON_END)
            break;
        if (!has_fed)
            sequencer_pass_time(issuer->sequencer, horizon_ns);
        issuer_flush(issuer, is_behind(issuer->capture) && has_fed);
        post(dispatcher);
        if (!has_fed)
            bell_wait(&dispatcher->work, 100 * NS_PER_MS);
    }
    issuer_finish(issuer);
    post(dispatcher);
    jobs_close(issuer->jobs);
    jobs_wait(issuer->jobs, 0);
    atomic_store(&dispatcher->has_finished, true);
    bell_ring(dispatcher->attention);
    return NULL;
}

int dispatcher_start(struct dispatcher *dispatcher, struct error *err)
{
    return thread_start(&dispatcher->thread, "dispatcher", run_dispatcher, dispatcher, err);
}
