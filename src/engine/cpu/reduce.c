#include "engine/cpu/reduce.h"

#include "base/ranges.h"
#include "engine/cpu/vector.h"

#include <string.h>

/* Compiled once for each product, which is a constant at every call. */
#define SPECIALISED static inline __attribute__((always_inline))

static size_t sum_step(const struct reduction *work)
{
    return (size_t)statistic_baselines(work->product, work->n_signals) * work->bins;
}

size_t reduce_sums(enum product product, uint32_t n_signals, uint32_t bins)
{
    return (size_t)statistic_sums(product) * statistic_baselines(product, n_signals) * bins;
}

void reduce_begin(const struct reduction *work, double *sums)
{
    size_t count = reduce_sums(work->product, work->n_signals, work->bins);
    double start = statistic_start(work->product);
    for (size_t i = 0; i < count; i++)
        sums[i] = start;
}

/* Uses two loops, because the compiler generates poor code for one loop that both combines (re, im)
 * pairs and widens them to double. */
SPECIALISED void add_signal(enum product product, const struct reduction *work, uint32_t signal,
                            const float *restrict x, float weight, struct range bins,
                            double *restrict sums)
{
    enum {
        PIECE = 256
    };
    float power[PIECE];
    size_t step = sum_step(work), end = (size_t)bins.end;
    x += 2 * bins.begin;
    for (size_t first = (size_t)bins.begin; first < end; first += PIECE, x += 2 * (size_t)PIECE) {
        size_t count = end - first < PIECE ? end - first : PIECE;
        for (size_t i = 0; i < count; i++)
            power[i] = weight * (x[2 * i] * x[2 * i] + x[2 * i + 1] * x[2 * i + 1]);
        for (size_t i = 0; i < count; i++)
            statistic_add(product, work, signal, (uint32_t)(first + i), power[i], sums + first + i,
                          step);
    }
}

SPECIALISED void add_baseline(enum product product, const struct reduction *work,
                              struct baseline baseline, const float *restrict x,
                              const float *restrict y, float weight, struct range bins,
                              double *restrict sums)
{
    size_t step = sum_step(work);
    if (!statistic_is_of_pairs(product))
        add_signal(product, work, baseline.x, x, weight, bins, sums);
    for (int64_t i = bins.begin; i < bins.end && statistic_is_of_pairs(product); i++)
        statistic_add_pair(product, x[2 * i], x[2 * i + 1], y[2 * i], y[2 * i + 1], sums + i, step);
}

VECTORISED static void add_bins(const struct reduction *work, struct baseline baseline,
                                const float *x, const float *y, float weight, struct range bins,
                                double *sums)
{
    sums += (size_t)baseline.index * work->bins;
#define ADD(constant)                                                                              \
    if (work->product == (constant))                                                               \
        add_baseline(constant, work, baseline, x, y, weight, bins, sums);
    EACH_STATISTIC(ADD)
}

static float weight_of(const struct reduction *work, uint32_t frame, struct baseline baseline)
{
    return statistic_is_of_pairs(work->product)
               ? (float)statistic_takes_pair(work, frame, baseline)
               : reduction_frame_weight(work, frame, baseline.x, baseline.channel);
}

/* Adds a frame, and in one go each stretch of channels that have the same weight. */
static void add(const struct reduction *work, uint32_t frame, struct baseline baseline,
                const float *x, const float *y, double *sums)
{
    while (baseline.channel < work->n_channels) {
        float weight = weight_of(work, frame, baseline);
        struct range bins = {reduction_channel_begin(work, baseline.channel)};
        baseline.channel = work->frame_weights ? baseline.channel + 1 : work->n_channels;
        while (baseline.channel < work->n_channels && weight_of(work, frame, baseline) == weight)
            baseline.channel++;
        bins.end = reduction_channel_begin(work, baseline.channel);
        if (weight != 0)
            add_bins(work, baseline, x, y, weight, bins, sums);
    }
}

VECTORISED static void scale_floats(float gain, const float *restrict in, float *restrict out,
                                    size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = gain * in[i];
}

/* Returns how many values were clipped. */
VECTORISED static uint32_t quantise(const struct reduction *restrict work, const float *restrict in,
                                    void *restrict out, size_t count)
{
    uint32_t clipped = 0;
    if (work->layout.complex_bits == 8)
        for (size_t i = 0; i < count; i++)
            ((int8_t *)out)[i] = (int8_t)reduction_quantise(work, in[i], &clipped);
    else
        for (size_t i = 0; i < count; i++)
            ((int16_t *)out)[i] = (int16_t)reduction_quantise(work, in[i], &clipped);
    return clipped;
}

void reduce_complex(const struct reduction *work, uint32_t frame, uint32_t signal,
                    const float *spectrum)
{
    const struct row_layout *layout = &work->layout;
    size_t count = 2 * (size_t)work->bins,
           width = layout->complex_bits ? layout->complex_bits / 8 : sizeof(float);
    void *out =
        reduction_field(work, frame, layout->product_at[PRODUCT_COMPLEX] + signal * count * width);
    if (layout->complex_bits)
        ((uint32_t *)reduction_field(work, frame, layout->clipped_at))[signal] =
            quantise(work, spectrum, out, count);
    else
        scale_floats(work->gain, spectrum, out, count);
}

void reduce_signal(const struct reduction *work, uint32_t frame, uint32_t signal,
                   const float *spectrum, double *sums)
{
    add(work, frame, (struct baseline){signal, signal, signal}, spectrum, spectrum, sums);
}

void reduce_pairs(const struct reduction *work, uint32_t frame, const float *spectra, double *sums)
{
    struct baseline pair = {0};
    size_t stride = 2 * (size_t)work->bins;
    for (; pair.x < work->n_signals; pair.x++)
        for (pair.y = pair.x + 1; pair.y < work->n_signals; pair.y++, pair.index++)
            add(work, frame, pair, spectra + pair.x * stride, spectra + pair.y * stride, sums);
}

void reduce_merge(const struct reduction *work, const double *from, double *into)
{
    size_t count = reduce_sums(work->product, work->n_signals, work->bins);
    for (size_t i = 0; i < count; i++)
        into[i] = statistic_merge(work->product, into[i], from[i]);
}

SPECIALISED void finish(enum product product, const struct reduction *work, uint32_t row,
                        const double *sums)
{
    size_t step = sum_step(work);
    for (uint32_t index = 0; index < statistic_baselines(product, work->n_signals); index++) {
        struct baseline baseline = statistic_baseline(product, work->n_signals, index);
        for (uint32_t bin = 0; baseline.channel < work->n_channels; baseline.channel++)
            for (uint32_t end = reduction_channel_begin(work, baseline.channel + 1); bin < end;
                 bin++)
                statistic_finish(product, work, row, baseline, bin, sums++, step);
    }
}

void reduce_finish(const struct reduction *work, uint32_t row, const double *sums)
{
#define FINISH(constant)                                                                           \
    if (work->product == (constant))                                                               \
        finish(constant, work, row, sums);
    EACH_STATISTIC(FINISH)
}
