/* levels.h: each signal's level and clipping, from a few of its payloads: the host must not touch
 * every sample. */
#pragma once

#include "pipeline/plan.h"

struct level {
    uint64_t id;
    double power;   /* mean, where a full-scale complex tone is 1; NaN until it is measured */
    double clipped; /* share of the components at either end of their range */
};

struct levels {
    struct level signals[MAX_SIGNALS];
    unsigned n_signals;
    int64_t period_bits;
    int64_t due[MAX_SUBSTREAMS]; /* the position from which the next payload is measured */
};

void levels_begin(struct levels *levels, const struct plan *plan, const struct segment *segment,
                  bool is_live);
/* For a payload at or past its lane's `due`. */
void levels_measure(struct levels *levels, const struct plan *plan, unsigned substream,
                    int64_t position, const uint8_t *payload, uint32_t bits);
