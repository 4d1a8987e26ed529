/* boundaries.h: where a slice begins and ends. A slice (--slice K/N) is one process's share of an
 * input file: it produces the rows that start between its two boundaries. */
#pragma once

#include "base/counters.h"
#include "base/ranges.h"

#include <stdbool.h>

struct boundary {
    /* Whether the input has reached this boundary. The other fields are valid only if so. */
    bool is_passed;
    uint32_t segments; /* how many had begun at the boundary */
    int64_t sample;    /* within the last of those segments; INT64_MAX if it had ended */
    int64_t time_ns;
    struct counters counters;
};

struct boundaries {
    struct boundary begin, end;
};

/* Records the boundary that the input has reached. */
void boundaries_pass(struct boundaries *boundaries, bool is_end, struct boundary boundary);
/* Returns the range of samples in the current segment at which the slice's rows may start.
 * `segments` is the number of segments begun so far. */
struct range boundaries_samples(const struct boundaries *boundaries, uint32_t segments);
/* Returns the part of the counters `now` that was counted between the two boundaries. */
struct counters boundaries_counters(const struct boundaries *boundaries,
                                    const struct counters *now);
