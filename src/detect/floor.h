/* floor.h: one signal's noise floor, a running mean of each bin, and which bins are hot: those
 * above the threshold. */
#pragma once

#include "detect/first_floor.h"

struct floor {
    const struct noise *noise;
    size_t bins;
    bool is_fixed; /* only `limit` decides what is hot */
    /* The estimate is of zeros or of one row, as from a sender that has not quite started. */
    bool is_doubtful;
    float least;         /* the lowest level that it is taken to have */
    float full_scale;    /* see bin_limits.h */
    size_t n_open;       /* the bins that may be hot */
    size_t real_bins[2]; /* 0 Hz and half the rate of real input, or `bins` */
    float *level;
    float *weight;    /* the rows that `level` is the mean of */
    float *limit;     /* see bin_limits.h */
    uint8_t *is_hot;  /* in the latest row that had frames */
    uint8_t *is_held; /* the caller sets it for the bins that the next floor_learn leaves alone */
    uint8_t *n_low;   /* rows in succession that lay far below `level` */
};

/* Returns false if allocation fails. Call floor_free() in either case. `noise` must outlive it. */
bool floor_init(struct floor *floor, const struct row_desc *row_desc, unsigned signal,
                const struct noise *noise);
void floor_free(struct floor *floor);
/* Estimates the floor anew. */
void floor_begin(struct floor *floor, const struct first_rows *rows);
/* Marks a row's hot bins, and returns whether there are any. `share` is the part of its frames that
 * went in. */
bool floor_mark(struct floor *floor, const float *values, float share);
/* Averages the row into the bins that are not held, with `share` as its weight, and lets go of the
 * others. */
void floor_learn(struct floor *floor, const float *values, float share);
/* Marks every bin as not hot. Call it after rows that had no frames or were dropped. */
void floor_clear_hot(struct floor *floor);
/* Makes a lasting signal of this level part of a bin's floor, unless it is above a fixed
 * threshold. */
void floor_raise(struct floor *floor, size_t bin, float level);

static inline float floor_at(const struct floor *floor, size_t bin)
{
    return MAX(floor->level[bin], floor->least);
}
