/* histogram.h: durations from a microsecond to half a minute, in steps of 9%. Starts zeroed. */
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_STEPS = 8, /* in an octave */
    HISTOGRAM_BUCKETS = 25 * HISTOGRAM_STEPS + 2,
};

struct histogram {
    uint64_t buckets[HISTOGRAM_BUCKETS];
    uint64_t count;
    double sum_s;
};

void histogram_add(struct histogram *histogram, double seconds, uint64_t count);
/* Leaves what was added since `earlier`, a copy from before. */
void histogram_remove(struct histogram *histogram, const struct histogram *earlier);
/* The most that a bucket holds: infinity for the last. */
double histogram_bound_s(unsigned bucket);
/* A duration that this share of the counts does not exceed, or NaN if there are none. */
double histogram_quantile_s(const struct histogram *histogram, double share);
