#include "base/spectrum.h"

#include "base/bounds.h"

#include <math.h>
#include <stdlib.h>

/* The leading term of the distribution's tail. */
double spectrum_noise_chance(double shape, double ratio)
{
    return fmin(0.5, exp(-shape * (ratio - 1 - log(ratio))) /
                         (sqrt(2 * M_PI * shape) * fabs(ratio - 1)));
}

double spectrum_noise_ratio(double shape, double chance)
{
    double low = 1, high = 1000;
    while (high - low > 1e-4 * (high - 1) + 1e-9) {
        double middle = (low + high) / 2;
        if (spectrum_noise_chance(shape, middle) > chance)
            low = middle;
        else
            high = middle;
    }
    return high;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

float spectrum_median(const float *values, size_t count)
{
    float subset[1024];
    size_t taken = MIN(count, COUNT_OF(subset));
    for (size_t i = 0; i < taken; i++)
        subset[i] = values[i * count / taken];
    qsort(subset, taken, sizeof(*subset), compare_floats);
    return taken ? subset[taken / 2] : 0;
}

struct band_measures spectrum_measure_band(const float *power, size_t bins)
{
    double sum = 0, before = 0, edges[2] = {0};
    for (size_t bin = 0; bin < bins; bin++)
        sum += power[bin];
    const double marks[] = {0.005 * sum, 0.995 * sum};
    for (size_t bin = 0; bin < bins; before += power[bin++])
        for (size_t i = 0; i < 2; i++)
            if (before <= marks[i] && marks[i] < before + power[bin])
                edges[i] = (double)bin + (marks[i] - before) / power[bin];
    return (struct band_measures){sum, edges[1] - edges[0]};
}
