/* validity.h: a batch's validity data, which tells the engine about loss: a weight for each frame,
 * a mask of the missing samples, and the number of frames that go into each row. */
#pragma once

#include "pipeline/gaps.h"

/* Counts that carry over from batch to batch. Starts zeroed. */
struct frame_counts {
    uint32_t carried[MAX_OUTPUTS][MAX_SIGNALS]; /* frames so far in each unfinished row */
    uint64_t total; /* frames used, summed over outputs, signals and segments */
};

size_t validity_max_bytes(const struct plan *plan);
/* Writes the validity data of a batch whose frames and rows are set into `validity`, and points the
 * batch at it. */
void validity_write(const struct plan *plan, const struct window *window, const struct gaps *gaps,
                    struct frame_counts *counts, uint8_t *validity, struct batch *batch);
