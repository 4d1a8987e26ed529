/* record_pauses.h: a triggered sender pauses between its records. This warns if it keeps pausing at
 * one place within them, since each row then holds parts of two shots. */
#pragma once

#include "base/segment.h"

struct record_pauses {
    int64_t position, time_ns;  /* of the latest packet */
    int64_t first_ns;           /* the wait before the current record */
    int64_t longest_ns, sample; /* the longest wait within it, and the sample that came next */
    int64_t usual_sample;       /* that sample in the latest `repeats` records */
    unsigned repeats;
};

/* Takes the position and time of each packet that no earlier one lies beyond. */
void record_pauses_add(struct record_pauses *pauses, const struct segment *segment,
                       int64_t record_samples, int64_t position, int64_t time_ns);
