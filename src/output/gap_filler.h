/* gap_filler.h: fills the empty rows of a filterbank with each channel's recent mean. A repeated
 * row of noise would add up coherently in a pulse search, and look like a burst.
 *
 * The result depends only on the order of the rows, so a join of slices equals a single run. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Takes the rows in order. Returns -1 on failure. */
struct gap_sink {
    int (*put)(void *user, const float *row, bool is_filled, struct error *err);
    void *user;
};

struct gap_filler {
    size_t channels;
    /* The mean is over the running block of good rows and the block before it. */
    float *sums, *earlier_sums, *mean;
    /* With `fills_channels`, a NaN stands for an empty channel, and these count the values in the
     * sums. */
    bool fills_channels;
    float *counts, *earlier_counts, *filled;
    uint64_t summed;
    /* An empty row waits, with the rows after it, until the mean is over `needed` rows. */
    size_t needed, n_held;
    float *held;
    uint64_t *empty_before; /* for each held row */
    uint64_t empty;         /* empty rows after the last good one that are not yet put */
};

void gap_filler_init(struct gap_filler *filler, size_t channels, double row_s, bool fills_channels);
/* Accepts a zeroed filler. */
void gap_filler_free(struct gap_filler *filler);
/* Adds the next row, or an empty one if `row` is NULL. */
int gap_filler_add(struct gap_filler *filler, const float *row, struct gap_sink sink,
                   struct error *err);
/* Puts the rows that wait. If no row was ever good, the mean is 0. After a failure they are
 * gone. */
int gap_filler_flush(struct gap_filler *filler, struct gap_sink sink, struct error *err);
/* Forgets the rows that wait. */
void gap_filler_discard(struct gap_filler *filler);
