#include "output/peaks.h"

#include "base/spectrum.h"
#include "output/row_levels.h"

#include <stdlib.h>

/* The budget starts full, and refills by one bin value for every `samples_per_value` samples. */
static const double max_budget = 1 << 21;
static const double samples_per_value = 512;

enum {
    /* The noise around a bin is the highest median of its block and the two beside it. */
    BLOCK_BINS = 64
};

static bool same_axis(const struct row_desc *a, const struct row_desc *b)
{
    bool is_same = a->layout.bins == b->layout.bins && a->layout.n_signals == b->layout.n_signals &&
                   a->layout.products == b->layout.products && a->power_scale == b->power_scale &&
                   row_desc_bin_width_hz(a) == row_desc_bin_width_hz(b);
    for (unsigned i = 0; is_same && a != b && i < MIN(a->layout.n_signals, PEAK_SIGNALS); i++)
        is_same = a->segment.signals[i].id == b->segment.signals[i].id &&
                  row_desc_first_frequency_hz(a, i) == row_desc_first_frequency_hz(b, i) &&
                  row_desc_calibration_db(a, i) == row_desc_calibration_db(b, i);
    return is_same;
}

static void add_signal(struct peaks *peaks, const struct row_desc *row_desc, const uint8_t *row,
                       size_t signal)
{
    size_t bins = row_desc->layout.bins;
    float frames = (float)row_frames(&row_desc->layout, row)[signal],
          *sums = peaks->sums + signal * bins;
    if (frames == 0)
        return;
    row_levels_add(&row_desc->layout, row_levels(row_desc, row, signal, peaks->scratch), frames,
                   (float)peaks->frames[signal], sums);
    /* A channel that has had no frame has no peak either. */
    for (size_t bin = 0; bin < bins && row_desc->layout.channels; bin++)
        sums[bin] = isnan(sums[bin]) ? 0 : sums[bin];
    peaks->frames[signal] += frames;
    peaks->rows[signal]++;
    peaks->budget -= (double)bins;
}

void peaks_add(struct peaks *peaks, const struct row_desc *row_desc, const uint8_t *rows,
               size_t n_rows)
{
    enum product product = row_levels_product(&row_desc->layout);
    if (product != PRODUCT_POWER && product != PRODUCT_COMPLEX && product != PRODUCT_MAX)
        return;
    size_t n_signals = MIN(row_desc->layout.n_signals, PEAK_SIGNALS);
    if (!peaks->row_desc || !same_axis(peaks->row_desc, row_desc)) {
        peaks_free(peaks);
        peaks->row_desc = row_desc_ref(row_desc);
        peaks->sums = calloc((n_signals + 1) * row_desc->layout.bins, sizeof(float));
        peaks->scratch = peaks->sums ? peaks->sums + n_signals * row_desc->layout.bins : NULL;
        peaks->budget = max_budget;
    }
    double samples =
        (double)n_rows * (double)row_desc_step(row_desc) * MAX(row_desc->layout.channels, 1);
    peaks->budget = fmin(peaks->budget + samples / samples_per_value, max_budget);
    for (size_t i = 0; i < n_rows && peaks->budget > 0 && peaks->sums; i++)
        for (size_t signal = 0; signal < n_signals; signal++)
            add_signal(peaks, row_desc, rows + i * row_desc->layout.bytes, signal);
}

/* Whether the spectrum falls to `low` on this side of the bin before it rises above the bin. */
static bool falls(const float *sums, size_t bins, size_t bin, int step, float low)
{
    size_t at = bin + (size_t)step;
    while (at < bins && sums[at] > low && (step < 0 ? sums[at] < sums[bin] : sums[at] <= sums[bin]))
        at += (size_t)step;
    return at >= bins || sums[at] <= low;
}

static bool stands_out(const float *sums, size_t bins, size_t bin, float ratio)
{
    return falls(sums, bins, bin, -1, sums[bin] / ratio) &&
           falls(sums, bins, bin, 1, sums[bin] / ratio);
}

static float measure_noise(const float *sums, size_t bins, size_t block)
{
    float most = 0;
    for (size_t first = (block - MIN(block, 1)) * BLOCK_BINS;
         first < MIN(bins, (block + 2) * BLOCK_BINS); first += BLOCK_BINS)
        most = fmaxf(most, spectrum_median(sums + MIN(first, bins - MIN(bins, BLOCK_BINS)),
                                           MIN(bins, BLOCK_BINS)));
    return most;
}

/* Returns how far above its median noise reaches in one bin of one spectrum in a thousand. */
static float measure_reach(const struct peaks *peaks, unsigned signal)
{
    const struct row_desc *row_desc = peaks->row_desc;
    double shape = row_levels_product(&row_desc->layout) == PRODUCT_MAX
                       ? peaks->rows[signal]
                       : row_desc_independent_frames(row_desc, peaks->frames[signal]);
    return (float)fmax(2, 1.5 * spectrum_noise_ratio(shape, 1e-3 / row_desc->layout.bins));
}

unsigned peaks_find(const struct peaks *peaks, unsigned signal, struct peak *found,
                    unsigned max_peaks)
{
    if (peaks->frames[signal] == 0)
        return 0;
    size_t bins = peaks->row_desc->layout.bins, block = SIZE_MAX;
    const float *sums = peaks->sums + signal * bins;
    float reach = measure_reach(peaks, signal), median = spectrum_median(sums, bins), noise = 0;
    unsigned count = 0;
    for (size_t bin = 0; bin < bins; bin++) {
        if (!(sums[bin] > 0) || !stands_out(sums, bins, bin, reach))
            continue;
        if (block != bin / BLOCK_BINS)
            noise = measure_noise(sums, bins, block = bin / BLOCK_BINS);
        /* A wide signal is its own surroundings, so it is judged against the whole band. */
        if (sums[bin] <= reach * noise &&
            !(sums[bin] > 10 * reach * median &&
              stands_out(sums, bins, bin, sums[bin] / median / reach)))
            continue;
        struct peak peak = {row_desc_first_frequency_hz(peaks->row_desc, signal) +
                                (double)bin * row_desc_bin_width_hz(peaks->row_desc),
                            10 * log10(sums[bin] / peaks->frames[signal])};
        for (unsigned i = 0; i < count; i++) {
            if (peak.level_db > found[i].level_db) {
                struct peak weaker = found[i];
                found[i] = peak;
                peak = weaker;
            }
        }
        if (count < max_peaks)
            found[count++] = peak;
    }
    return count;
}

void peaks_free(struct peaks *peaks)
{
    row_desc_unref(peaks->row_desc);
    free(peaks->sums);
    *peaks = (struct peaks){0};
}
