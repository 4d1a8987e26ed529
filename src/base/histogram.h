/* histogram.h: a histogram of durations from 1 us to about 30 s, in logarithmic buckets 9% wide. A
 * zeroed struct is an empty histogram. */
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_STEPS = 8, /* buckets per factor of two */
    HISTOGRAM_BUCKETS = 25 * HISTOGRAM_STEPS + 2,
};

struct histogram {
    uint64_t buckets[HISTOGRAM_BUCKETS];
    uint64_t count;
    double sum_s;
};

void histogram_add(struct histogram *histogram, double seconds, uint64_t count);
/* Subtracts `earlier`, an older copy of this histogram, leaving only what was added since. */
void histogram_subtract(struct histogram *histogram, const struct histogram *earlier);
/* Returns a bucket's upper bound, which is infinity for the last bucket. */
double histogram_bound_s(unsigned bucket);
/* Returns the upper bound of the bucket that holds quantile `share` (0 to 1), or NaN if the
 * histogram is empty. */
double histogram_quantile_s(const struct histogram *histogram, double share);
