/* statistics.h: the arithmetic of every product but `complex` and `iq`. Compiled as C and as CUDA.
 *
 * A statistic keeps a few float64 sums for each bin of each baseline. A baseline is a pair of
 * signals for cross and stokes, and a single signal otherwise. The sums of one bin lie `step`
 * doubles apart. The engines pass the product as a constant, so the branches cost nothing. */
#pragma once

#include "engine/reduction.h"

#include <math.h>

#define EACH_STATISTIC(DO)                                                                         \
    DO(PRODUCT_POWER)                                                                              \
    DO(PRODUCT_MAX)                                                                                \
    DO(PRODUCT_MIN) DO(PRODUCT_KURTOSIS) DO(PRODUCT_OCCUPANCY) DO(PRODUCT_CROSS) DO(PRODUCT_STOKES)

/* The sums of a pair product. Cross keeps only the first three. */
enum pair_sum {
    SUM_FRAMES,
    SUM_REAL,
    SUM_IMAGINARY,
    SUM_XX,
    SUM_YY,
    MAX_SUMS
};

struct baseline {
    uint32_t index;
    uint32_t x, y;    /* its two signals, which are equal unless it is a pair */
    uint32_t channel; /* that is being worked on */
};

BOTH_ENGINES bool statistic_is_of_pairs(enum product product)
{
    return PRODUCT_BIT(product) & PAIR_PRODUCTS;
}

BOTH_ENGINES unsigned statistic_sums(enum product product)
{
    switch (product) {
    case PRODUCT_COMPLEX:
    case PRODUCT_IQ:
        return 0;
    case PRODUCT_KURTOSIS:
        return 2;
    case PRODUCT_CROSS:
        return SUM_XX;
    case PRODUCT_STOKES:
        return MAX_SUMS;
    default:
        return 1;
    }
}

BOTH_ENGINES uint32_t statistic_baselines(enum product product, uint32_t n_signals)
{
    return statistic_is_of_pairs(product) ? n_signals * (n_signals - 1) / 2 : n_signals;
}

/* Returns the baseline with this index. Pairs are ordered (0,1), (0,2), ..., (1,2), ... */
BOTH_ENGINES struct baseline statistic_baseline(enum product product, uint32_t n_signals,
                                                uint32_t index)
{
    struct baseline baseline = {index, index, index};
    if (!statistic_is_of_pairs(product))
        return baseline;
    for (baseline.x = 0; index >= n_signals - 1 - baseline.x; baseline.x++)
        index -= n_signals - 1 - baseline.x;
    baseline.y = baseline.x + 1 + index;
    return baseline;
}

BOTH_ENGINES double statistic_start(enum product product)
{
    return product == PRODUCT_MIN ? (double)INFINITY : 0.0;
}

/* A spectrum that overflows must show in every product, so these are not fmax and fmin. */
BOTH_ENGINES double statistic_merge(enum product product, double a, double b)
{
    if (product == PRODUCT_MAX)
        return b > a || isnan(b) ? b : a;
    if (product == PRODUCT_MIN)
        return b < a || isnan(b) ? b : a;
    return a + b;
}

/* Adds one frame to the sums. `power` is the frame's |X|^2 times its frame weight. */
BOTH_ENGINES void statistic_add(enum product product, const struct reduction *work, uint32_t signal,
                                uint32_t bin, float power, double *sums, size_t step)
{
    double value = power;
    if (product == PRODUCT_OCCUPANCY && !isnan(power))
        value = value * reduction_scale(work, signal, bin) > work->threshold ? 1 : 0;
    sums[0] = statistic_merge(product, sums[0], value);
    if (product == PRODUCT_KURTOSIS)
        sums[step] += value * value;
}

/* Whether the frame goes into a pair's sums, which needs both signals to be complete. */
BOTH_ENGINES bool statistic_takes_pair(const struct reduction *work, uint32_t frame,
                                       struct baseline pair)
{
    return reduction_frame_weight(work, frame, pair.x, pair.channel) == 1 &&
           reduction_frame_weight(work, frame, pair.y, pair.channel) == 1;
}

BOTH_ENGINES void statistic_add_pair(enum product product, float x_re, float x_im, float y_re,
                                     float y_im, double *sums, size_t step)
{
    sums[SUM_FRAMES * step] += 1;
    sums[SUM_REAL * step] += x_re * y_re + x_im * y_im;
    sums[SUM_IMAGINARY * step] += x_im * y_re - x_re * y_im;
    if (product == PRODUCT_STOKES) {
        sums[SUM_XX * step] += x_re * x_re + x_im * x_im;
        sums[SUM_YY * step] += y_re * y_re + y_im * y_im;
    }
}

/* With channels, a pair's count begins at 0 and becomes the largest of theirs. */
BOTH_ENGINES void statistic_count_pair(const struct reduction *work, uint32_t *count,
                                       uint32_t frames)
{
    if (work->channel_bins && *count >= frames)
        return;
#ifdef __CUDA_ARCH__
    if (work->channel_bins) {
        atomicMax(count, frames);
        return;
    }
#endif
    *count = frames;
}

BOTH_ENGINES void statistic_finish_pair(enum product product, const struct reduction *work,
                                        uint32_t row, struct baseline pair, uint32_t bin,
                                        const double *sums, size_t step)
{
    double frames = sums[SUM_FRAMES * step], per_frame = frames > 0 ? 1 / frames : (double)NAN;
    double x_scale = per_frame * reduction_scale(work, pair.x, bin),
           y_scale = per_frame * reduction_scale(work, pair.y, bin);
    double both = sqrt(x_scale * y_scale);
    float *values = reduction_row(work, row);
    size_t bins = work->bins;
    if (bin == reduction_channel_begin(work, pair.channel))
        statistic_count_pair(
            work, (uint32_t *)reduction_field(work, row, work->layout.pair_frames_at) + pair.index,
            (uint32_t)frames);
    if (product == PRODUCT_CROSS) {
        values[2 * (pair.index * bins + bin)] = (float)(both * sums[SUM_REAL * step]);
        values[2 * (pair.index * bins + bin) + 1] = (float)(both * sums[SUM_IMAGINARY * step]);
        return;
    }
    double xx = x_scale * sums[SUM_XX * step], yy = y_scale * sums[SUM_YY * step];
    values[bin] = (float)(xx + yy);
    values[bins + bin] = (float)(xx - yy);
    values[2 * bins + bin] = (float)(2 * both * sums[SUM_REAL * step]);
    values[3 * bins + bin] = (float)(2 * both * sums[SUM_IMAGINARY * step]);
}

/* Writes the final value of one bin of one baseline into its row. */
BOTH_ENGINES void statistic_finish(enum product product, const struct reduction *work, uint32_t row,
                                   struct baseline baseline, uint32_t bin, const double *sums,
                                   size_t step)
{
    if (statistic_is_of_pairs(product)) {
        statistic_finish_pair(product, work, row, baseline, bin, sums, step);
        return;
    }
    double frames = work->counts[row * work->counts_stride + (size_t)baseline.x * work->n_channels +
                                 baseline.channel],
           value = sums[0];
    if (frames < (product == PRODUCT_KURTOSIS ? 2 : 1))
        value = (double)NAN;
    else if (product == PRODUCT_KURTOSIS)
        value = (frames + 1) / (frames - 1) * (frames * sums[step] / (value * value) - 1);
    else if (product == PRODUCT_OCCUPANCY)
        value /= frames;
    else
        value *=
            reduction_scale(work, baseline.x, bin) * (product == PRODUCT_POWER ? 1 / frames : 1);
    reduction_row(work, row)[(size_t)baseline.x * work->bins + bin] = (float)value;
}
