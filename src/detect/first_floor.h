/* first_floor.h: estimates a noise floor from a segment's first rows, which may be full of bursts.
 * The floor holds the receiver's passband, and every line that is steady through those rows. */
#pragma once

#include "detect/noise.h"

enum {
    MAX_FIRST_ROWS = 64
};

struct first_rows {
    const float *values[MAX_FIRST_ROWS];
    size_t count, bins;
    double shape; /* of noise in one of their values */
};

/* Writes each bin's level, and the number of rows whose mean would be as sure. There must be at
 * least one row. */
void first_floor_estimate(const struct first_rows *rows, const struct noise *noise, float *level,
                          float *weight);
