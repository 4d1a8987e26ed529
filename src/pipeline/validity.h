/* validity.h: what a batch tells the engine of loss: each frame's gain, the missing samples, and
 * the frames that go into each row. */
#pragma once

#include "pipeline/gaps.h"

/* What outlasts a batch. Starts zeroed. */
struct frame_counts {
    uint32_t carried[MAX_OUTPUTS][MAX_SIGNALS]; /* in each unfinished row */
    uint64_t total; /* that went into the statistics, over all signals and segments */
};

size_t validity_max_bytes(const struct plan *plan);
/* Completes a batch whose frames and rows are set, with pointers into `notes`. */
void validity_write(const struct plan *plan, const struct window *window, const struct gaps *gaps,
                    struct frame_counts *counts, uint8_t *validity, struct batch *batch);
