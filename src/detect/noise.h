/* noise.h: how noise alone spreads in the detector's rows, and the thresholds that follow. Levels
 * here are ratios to the noise's mean. */
#pragma once

#include "base/spectrum.h"
#include "output/row_desc.h"

struct noise {
    double frames; /* the independent frames in a whole row */
    bool is_of_max;
    double mean;          /* of a value, over that of `power` */
    double shape;         /* as in spectrum.h; for `max`, of a gamma distribution as narrow as it */
    double resolution;    /* how many neighbouring bins are worth one independent value */
    float threshold;      /* above which a bin turns hot, unless the threshold is fixed */
    float real_threshold; /* in a bin whose values are real, and so spread twice as far */
    float release;        /* down to which it then stays hot */
    float rare;           /* noise exceeds this once in 10,000 values; at least 2 */
    float window_rows;    /* over which the floor is averaged */
    double false_per_s;   /* the events that noise would begin */
};

struct noise noise_of_rows(const struct row_desc *row_desc);
