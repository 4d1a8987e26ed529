/* fine_time.h: a time with a fraction of a nanosecond. */
#pragma once

#include "base/clock.h"

#include <math.h>

/* A clock that is this near the arrival time is taken to tell UTC. */
#define UTC_TOLERANCE_NS 5e9L

struct fine_time {
    int64_t base_ns;
    long double ns;
};

static inline long double fine_time_between(struct fine_time from, struct fine_time to)
{
    return (long double)to.base_ns - from.base_ns + (to.ns - from.ns);
}

/* Returns the time of a clock that has made `ticks` and a `fraction` since `start_ns`. The whole
 * seconds are taken out first, so that it is exact even after decades. */
static inline struct fine_time fine_time_after(int64_t start_ns, __int128 ticks,
                                               long double fraction, long double rate_hz)
{
    long double whole_hz = floorl(rate_hz), seconds = floorl((long double)ticks / rate_hz);
    if (fabsl(seconds) > 9e9L || fabsl(start_ns + seconds * 1e9L) > 9e18L)
        seconds = 0;
    long double rest = (long double)(ticks - (__int128)whole_hz * (int64_t)seconds) -
                       (rate_hz - whole_hz) * seconds;
    return (struct fine_time){start_ns + (int64_t)seconds * NS_PER_S,
                              (rest + fraction) * 1e9L / rate_hz};
}
