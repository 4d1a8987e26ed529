/* arrival.h: converts the kernel's packet timestamps, which are in UTC, to the monotonic clock, so
 * that a step of the host's clock looks like neither silence nor disorder. */
#pragma once

#include <stdint.h>

/* A zeroed struct is ready for use. */
struct arrival_clock {
    int64_t offset_ns, read_ns; /* clock_utc_offset_ns, and when it was read */
    /* The offset before the last step, and when that step was noticed. */
    int64_t old_offset_ns, stepped_ns;
    int64_t last_ns; /* the last result */
};

/* The results never decrease. */
int64_t arrival_convert(struct arrival_clock *clock, int64_t utc_ns);
