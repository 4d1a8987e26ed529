/* boundaries.h: where in the run a slice begins and ends. It makes the rows that start between the
 * two.
 */
#pragma once

#include "base/counters.h"
#include "base/ranges.h"

#include <stdbool.h>

struct boundary {
    bool is_passed;
    uint32_t segments; /* that had begun */
    int64_t sample;    /* of the last one's timeline; INT64_MAX if it had ended */
    int64_t time_ns;
    struct counters counters;
};

struct boundaries {
    struct boundary begin, end;
};

/* The samples of the newest of so many segments at which this slice's rows may start. */
struct range boundaries_samples(const struct boundaries *boundaries, uint32_t segments);
/* The part of the run's counters that belongs to this slice. */
struct counters boundaries_counters(const struct boundaries *boundaries,
                                    const struct counters *now);
