#include "base/histogram.h"

#include <math.h>

static const double min_s = 1e-6;

void histogram_add(struct histogram *histogram, double seconds, uint64_t count)
{
    double step = ceil(HISTOGRAM_STEPS * log2(fmax(seconds, min_s) / min_s));
    histogram->buckets[(unsigned)fmin(step, HISTOGRAM_BUCKETS - 1)] += count;
    histogram->count += count;
    histogram->sum_s += fmax(seconds, 0) * (double)count;
}

void histogram_subtract(struct histogram *histogram, const struct histogram *earlier)
{
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        histogram->buckets[bucket] -= earlier->buckets[bucket];
    histogram->count -= earlier->count;
    histogram->sum_s -= earlier->sum_s;
}

double histogram_bound_s(unsigned bucket)
{
    return bucket + 1 < HISTOGRAM_BUCKETS ? min_s * exp2((double)bucket / HISTOGRAM_STEPS)
                                          : INFINITY;
}

double histogram_quantile_s(const struct histogram *histogram, double share)
{
    uint64_t below = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS && histogram->count; bucket++) {
        below += histogram->buckets[bucket];
        if ((double)below >= share * (double)histogram->count)
            return histogram_bound_s(bucket);
    }
    return NAN;
}
