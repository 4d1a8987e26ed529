/* There are three stages. In each block of bins, the rows with wide bursts or their splatter are
 * left out. In each bin, the rest of the bursts are left out. A median across frequency then stands
 * in for each bin that is no line, since few rows may be left. */
#include "detect/first_floor.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    MEDIAN_REACH = 16, /* bins on each side */
    /* A mean of this many frames needs no help from its neighbours. */
    AMPLE_FRAMES = 256,
};

/* A steady bin is seldom this far below its mean. */
static const float dips[] = {0x1p-1F, 0x1p-2F, 0x1p-3F, 0x1p-4F, 0x1p-6F, 0x1p-8F, 0x1p-12F};

struct estimator {
    const struct first_rows *rows;
    const struct noise *noise;
    double dip_chances[COUNT_OF(dips)];
    float outlier; /* a value this far above its bin's mean is a burst */
    float slack;   /* levels within this factor count as equal, as a receiver's gain wavers */
};

/* Whether too many values lie far below their mean for all to be one steady signal. */
static bool has_dips(const struct estimator *estimator, const float *values, size_t count,
                     float mean)
{
    for (size_t i = 0; i < COUNT_OF(dips); i++) {
        unsigned below = 0;
        for (size_t j = 0; j < count; j++)
            below += values[j] < mean * dips[i];
        if (!below)
            return false;
        double share = (double)below / (double)count, chance = estimator->dip_chances[i];
        /* This is Chernoff's bound on the logarithm of the chance of so many. */
        if (share > 1.5 * chance &&
            below * log(chance / share) +
                    (double)(count - below) * log((1 - chance) / (1 - share)) <
                -12)
            return true;
    }
    return false;
}

/* Returns the mean of a bin's steady part in the chosen rows, and sets how many it is of. */
static float find_steady_level(const struct estimator *estimator, const float *const *rows,
                               size_t count, size_t bin, float *weight)
{
    float values[MAX_FIRST_ROWS] = {0};
    for (size_t i = 0; i < count; i++)
        values[i] = rows[i][bin];
    for (;;) {
        float mean = 0;
        for (size_t i = 0; i < count; i++)
            mean += values[i] / (float)count;
        float most = has_dips(estimator, values, count, mean) ? mean : mean * estimator->outlier;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            values[kept] = values[i];
            kept += values[i] <= most;
        }
        *weight = (float)count;
        if (kept == count || !kept)
            return mean;
        count = kept;
    }
}

/* Lists the rows in which these bins are as low as in any, and returns how many. Each bin counts
 * relative to its own mean, so that no line decides alone. */
static size_t find_quiet_rows(const struct estimator *estimator, size_t first, size_t end,
                              const float *means, const float *quiet[MAX_FIRST_ROWS])
{
    const struct first_rows *rows = estimator->rows;
    float sums[MAX_FIRST_ROWS] = {0}, least = INFINITY;
    for (size_t i = 0; i < rows->count; i++) {
        for (size_t bin = first; bin < end; bin++)
            sums[i] += means[bin] > 0 ? rows->values[i][bin] / means[bin] : 0;
        least = fminf(least, sums[i]);
    }
    double spread = sqrt(estimator->noise->resolution / rows->shape / (double)(end - first)),
           most = least * fmax(exp(5.5 * spread), estimator->slack);
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (!(sums[i] > most))
            quiet[count++] = rows->values[i];
    return count;
}

static void find_steady_levels(const struct estimator *estimator, float *level, float *weight)
{
    const struct first_rows *rows = estimator->rows;
    memset(level, 0, rows->bins * sizeof(*level));
    for (size_t i = 0; i < rows->count; i++)
        for (size_t bin = 0; bin < rows->bins; bin++)
            level[bin] += rows->values[i][bin] / (float)rows->count;
    double wanted = fmin(70 * estimator->noise->resolution / rows->shape, (double)rows->bins / 8);
    size_t n_blocks = MAX(1, rows->bins / (size_t)fmax(wanted, 16));
    for (size_t block = 0; block < n_blocks; block++) {
        size_t first = block * rows->bins / n_blocks, end = (block + 1) * rows->bins / n_blocks;
        const float *quiet[MAX_FIRST_ROWS];
        size_t count = find_quiet_rows(estimator, first, end, level, quiet);
        for (size_t bin = first; bin < end; bin++)
            level[bin] = find_steady_level(estimator, quiet, count, bin, &weight[bin]);
    }
}

struct sorted_window {
    float values[2 * MEDIAN_REACH + 2];
    size_t count;
};

static void window_add(struct sorted_window *window, float value)
{
    size_t at = window->count++;
    for (; at && window->values[at - 1] > value; at--)
        window->values[at] = window->values[at - 1];
    window->values[at] = value;
}

static void window_remove(struct sorted_window *window, float value)
{
    size_t at = 0;
    while (window->values[at] < value)
        at++;
    memmove(window->values + at, window->values + at + 1, (--window->count - at) * sizeof(value));
}

static void find_medians(const float *values, size_t bins, float *medians)
{
    struct sorted_window window = {0};
    for (size_t bin = 0; bin < bins + MEDIAN_REACH; bin++) {
        if (bin < bins)
            window_add(&window, values[bin]);
        if (bin > 2 * (size_t)MEDIAN_REACH)
            window_remove(&window, values[bin - 2 * (size_t)MEDIAN_REACH - 1]);
        if (bin >= MEDIAN_REACH)
            medians[bin - MEDIAN_REACH] = window.values[window.count / 2];
    }
}

void first_floor_estimate(const struct first_rows *rows, const struct noise *noise, float *level,
                          float *weight)
{
    struct estimator estimator = {rows, noise,
                                  .slack = fminf(1.25F, powf(noise->threshold, 0.25F))};
    estimator.outlier = fmaxf((float)spectrum_noise_ratio(rows->shape, 1e-4), estimator.slack);
    for (size_t i = 0; i < COUNT_OF(dips); i++)
        estimator.dip_chances[i] = fmax(spectrum_noise_chance(rows->shape, dips[i]), 1e-30);
    find_steady_levels(&estimator, level, weight);

    float *medians = memory_new(rows->bins, sizeof(*medians)), lines[MAX_FIRST_ROWS + 1] = {0};
    find_medians(level, rows->bins, medians);
    for (size_t bin = 0; bin < rows->bins; bin++) {
        size_t count = (size_t)weight[bin];
        double frames = weight[bin] * rows->shape;
        if (lines[count] == 0)
            lines[count] = (float)spectrum_noise_ratio(frames, 1e-3);
        /* A gamma distribution's median lies below its mean. */
        float smooth = medians[bin] / (float)(1 - 1 / (3 * frames + 0.2)), all_weight;
        /* A transmitter that takes turns with a wider one seems steady in the block's quiet rows.
         */
        float of_all =
            level[bin] > smooth * lines[count]
                ? find_steady_level(&estimator, rows->values, rows->count, bin, &all_weight)
                : INFINITY;
        if (of_all < level[bin] / 4) {
            level[bin] = of_all;
            weight[bin] = all_weight;
        }
        if (level[bin] <= smooth * lines[count] && frames < AMPLE_FRAMES) {
            level[bin] = smooth;
            weight[bin] *=
                (float)fmax(1, (double)MIN(rows->bins, MEDIAN_REACH) / noise->resolution);
        }
    }
    free(medians);
}
