#include "pipeline/overload.h"

#include "base/clock.h"

#include <math.h>

/* A backlog is counted in steps of this delay, or this share of the ring. */
static const double step_s = 0.5, step_fill = 0.25;
/* It is an overload if it has not shrunk in this time, or if packets are about to be lost. */
static const int64_t trend_ns = 100 * NS_PER_MS;
static const double critical_fill = 0.9;

enum overload_level overload_update(struct overload *overload, struct overload_signs signs)
{
    double backlog = fmax((double)signs.late_ns * 1e-9 / step_s, signs.ring_fill / step_fill);
    if (backlog < 1) {
        *overload = (struct overload){0};
        return OVERLOAD_NONE;
    }
    bool is_due = overload->marked_ns && signs.now_ns - overload->marked_ns >= trend_ns;
    overload->is_confirmed |= signs.ring_fill > critical_fill ||
                              (is_due && !signs.is_planning && backlog >= overload->marked_backlog);
    if (is_due || !overload->marked_ns || signs.is_planning) {
        overload->marked_ns = signs.now_ns;
        overload->marked_backlog = backlog;
    }
    return !overload->is_confirmed                                    ? OVERLOAD_NONE
           : signs.ring_fill >= OVERLOAD_COSTLIEST_OUTPUT * step_fill ? OVERLOAD_COSTLIEST_OUTPUT
           : backlog >= OVERLOAD_ALL_SCANS                            ? OVERLOAD_ALL_SCANS
                                                                      : OVERLOAD_COSTLIEST_SCAN;
}
