/* levels.h: estimates each signal's level and clipping from occasional payloads, because reading
 * every sample on the CPU would be too slow. */
#pragma once

#include "base/segment.h"

struct level {
    uint64_t id;
    double power;   /* mean, where a full-scale complex tone is 1; NaN until it is measured */
    double clipped; /* fraction of the components that are at either end of their range */
};

struct levels {
    struct level signals[MAX_SIGNALS];
    unsigned n_signals;
    int64_t period_bits;
    int64_t due[MAX_SUBSTREAMS]; /* the position from which the next payload is measured */
};

void levels_begin(struct levels *levels, const struct segment *segment, bool is_live);
/* Measures the start of a payload. Call it when `position` has reached the substream's `due`. */
void levels_measure(struct levels *levels, const struct segment *segment, unsigned substream,
                    int64_t position, const uint8_t *payload, uint32_t bits);
