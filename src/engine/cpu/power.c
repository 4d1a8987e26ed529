/* power: the mean of P over the frames that went in. */
#include "engine/cpu/products.h"
#include "engine/cpu/vector.h"

#include <math.h>

/* In two steps, since the compiler makes poor code of a loop that both pairs floats and widens
 * them. */
VECTORISED static void add_power(const float *restrict spectrum, float gain, double *restrict sums,
                                 size_t bins)
{
    enum {
        STEP = 256
    };
    float power[STEP];
    for (size_t first = 0; first < bins; first += STEP) {
        size_t count = bins - first < STEP ? bins - first : STEP;
        const float *x = spectrum + 2 * first;
        for (size_t i = 0; i < count; i++)
            power[i] = gain * (x[2 * i] * x[2 * i] + x[2 * i + 1] * x[2 * i + 1]);
        for (size_t i = 0; i < count; i++)
            sums[first + i] += power[i];
    }
}

static void power_take(const struct reduction *work, uint32_t frame, uint32_t signal,
                       const float *spectrum, double *sums)
{
    float gain = work->gains ? work->gains[(size_t)frame * work->n_signals + signal] : 1;
    if (gain != 0)
        add_power(spectrum, gain, sums + (size_t)signal * work->bins, work->bins);
}

static void power_merge(const struct reduction *work, const double *from, double *into)
{
    for (size_t i = 0; i < (size_t)work->n_signals * work->bins; i++)
        into[i] += from[i];
}

static void power_finish(const struct reduction *work, uint32_t row, const double *sums)
{
    float *values = reduction_row(work, row);
    for (uint32_t signal = 0; signal < work->n_signals; signal++) {
        uint32_t count = reduction_count(work, row, signal);
        double share = count ? 1.0 / count : NAN;
        for (uint32_t bin = 0; bin < work->bins; bin++)
            *values++ = (float)(*sums++ * reduction_scale(work, signal, bin) * share);
    }
}

const struct cpu_product cpu_power = {1, power_take, power_merge, power_finish};
