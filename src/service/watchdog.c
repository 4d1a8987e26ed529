#include "service/watchdog.h"

#include "base/quantity.h"

static const double max_stall_s = 1;
/* Planning a very large FFT takes seconds, and may compile kernels. */
static const double planning_s = 120;

static double update_heartbeat(struct heartbeat *heartbeat, uint64_t heartbeats, bool is_idle,
                               double seconds)
{
    heartbeat->stalled_s =
        is_idle || heartbeats != heartbeat->heartbeats ? 0 : heartbeat->stalled_s + seconds;
    heartbeat->heartbeats = heartbeats;
    return heartbeat->stalled_s;
}

bool watchdog_check(struct watchdog *watchdog, struct pipeline *pipeline, double seconds)
{
    /* Cap the interval: if the main thread was stopped too, as by SIGSTOP, that time must not count
     * as a stall. */
    seconds = fmin(seconds, max_stall_s / 2);
    bool is_alive = true, is_idle;
    for (unsigned i = 0; i < pipeline->capture.n_rx_queues; i++) {
        struct rx_queue *rx_queue = &pipeline->capture.rx_queues[i];
        bool has_ended = atomic_load(&rx_queue->ring.published_until_ns) == PUBLISHED_ALL;
        is_alive &=
            update_heartbeat(&watchdog->capture[i], atomic_load(&rx_queue->block_writer.heartbeats),
                             has_ended, seconds) < max_stall_s;
    }

    struct scheduler *scheduler = &pipeline->dispatcher.scheduler;
    uint64_t done = jobs_progress(&pipeline->jobs, &is_idle);
    double drain_s = update_heartbeat(&watchdog->drain, done, is_idle, seconds);
    double dispatcher_s = update_heartbeat(
        &watchdog->dispatcher, atomic_load(&pipeline->jobs.heartbeats) + done, false, seconds);
    double timeout_s = (double)pipeline_config(pipeline)->compute.timeout;
    /* cuFFT may hold up other threads' calls while it plans. */
    bool is_building = pipeline->builder.thread.running;
    double allowance_s =
        is_building || atomic_load(&scheduler->segments.is_planning) ? planning_s : 0;

    if (pipeline->engine->ops->can_hang && (drain_s > timeout_s + (is_building ? planning_s : 0) ||
                                            dispatcher_s > timeout_s + allowance_s)) {
        struct error reason;
        error_describe(&reason, false, "the GPU has not answered for %s (compute.timeout)",
                       quantity_label(timeout_s, "s", 4).text);
        pipeline_abandon(pipeline, &reason);
    }
    return is_alive && drain_s < max_stall_s && dispatcher_s < max_stall_s + allowance_s;
}
