/* sample_clock.h: the time of a sample, in integer arithmetic, so that every host and both engines
 * get the same nanosecond. */
#pragma once

#include "base/bounds.h"

/* A sample lasts whole_ns + numerator / divisor nanoseconds. Sample 0 lies phase / divisor - 1/2
 * nanoseconds after start_ns, so that rounding down gives the nearest nanosecond. */
struct sample_clock {
    int64_t start_ns;
    uint64_t whole_ns, numerator, divisor, phase;
};

/* Saturates in the year 2255. */
BOTH_ENGINES int64_t sample_clock_time_ns(const struct sample_clock *clock, int64_t sample)
{
    const int64_t latest_ns = 9000000000000000000;
    __int128 parts = (__int128)sample * clock->numerator + clock->phase;
    __int128 ns = (parts - (parts < 0 ? clock->divisor - 1 : 0)) / clock->divisor +
                  (__int128)sample * clock->whole_ns + clock->start_ns;
    return ns < latest_ns ? (int64_t)ns : latest_ns;
}
