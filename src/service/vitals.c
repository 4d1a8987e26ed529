#include "service/vitals.h"

#include "base/quantity.h"

static const double lately_s = 1;
/* Planning a very large FFT takes seconds, and may compile kernels. */
static const double planning_s = 120;

static double feel(struct pulse *pulse, uint64_t turns, bool is_idle, double seconds)
{
    pulse->still_s = is_idle || turns != pulse->turns ? 0 : pulse->still_s + seconds;
    pulse->turns = turns;
    return pulse->still_s;
}

bool vitals_check(struct vitals *vitals, struct pipeline *pipeline, double seconds)
{
    /* If this thread stood still too, as after SIGSTOP, that time is no one's fault. */
    seconds = fmin(seconds, lately_s / 2);
    bool is_alive = true, is_idle;
    for (unsigned i = 0; i < pipeline->capture.n_feeds; i++) {
        struct feed *feed = &pipeline->capture.feeds[i];
        bool has_ended = atomic_load(&feed->ring.horizon_ns) == HORIZON_END;
        is_alive &= feel(&vitals->capture[i], atomic_load(&feed->intake.turns), has_ended,
                         seconds) < lately_s;
    }

    struct issuer *issuer = &pipeline->dispatcher.issuer;
    uint64_t done = jobs_progress(&pipeline->jobs, &is_idle);
    double drain_s = feel(&vitals->drain, done, is_idle, seconds);
    double dispatcher_s =
        feel(&vitals->dispatcher, atomic_load(&issuer->turns) + done, false, seconds);
    double timeout_s = (double)pipeline_config(pipeline)->compute.timeout;
    double allowance_s = atomic_load(&issuer->is_planning) ? planning_s : 0;

    if (pipeline->engine->ops->can_hang &&
        (drain_s > timeout_s || dispatcher_s > timeout_s + allowance_s)) {
        struct error reason;
        error_describe(&reason, false, "the GPU has not answered for %s (compute.timeout)",
                       quantity_label(timeout_s, "s", 4).text);
        pipeline_abandon(pipeline, &reason);
    }
    return is_alive && drain_s < lately_s && dispatcher_s < lately_s + allowance_s;
}
