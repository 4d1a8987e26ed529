#include "output/peaks.h"

#include <stdlib.h>

/* The budget starts full, and refills by one bin value for every `samples_per_value` samples. */
static const double max_budget = 1 << 21;
static const double samples_per_value = 512;

enum {
    /* A peak is the highest bin within this many bins on either side, which covers a window's main
     * lobe. */
    NEIGHBOURS = 5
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

/* Returns the product to read levels from, or PRODUCTS if the rows have none that suits. */
static enum product level_product(const struct row_layout *layout)
{
    const enum product levels[] = {PRODUCT_POWER, PRODUCT_COMPLEX, PRODUCT_MAX};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (layout->products & PRODUCT_BIT(levels[i]))
            return levels[i];
    return PRODUCTS;
}

static void add_signal(struct peaks *peaks, const struct row_desc *row_desc, const uint8_t *row,
                       size_t signal)
{
    const struct row_layout *layout = &row_desc->layout;
    float frames = (float)row_frames(layout, row)[signal],
          *sums = peaks->sums + signal * layout->bins;
    if (frames == 0)
        return;
    peaks->frames[signal] += frames;
    peaks->budget -= layout->bins;
    enum product product = level_product(layout);
    if (product != PRODUCT_COMPLEX) {
        const float *power = row_values(layout, row, product) + signal * layout->bins;
        for (size_t bin = 0; bin < layout->bins; bin++)
            sums[bin] += frames * power[bin];
        return;
    }
    double scale = row_desc->power_scale * row_desc->complex_scale * row_desc->complex_scale *
                   pow(10, row_desc_calibration_db(row_desc, (unsigned)signal) / 10);
    for (size_t bin = 0; bin < layout->bins; bin++) {
        bool is_doubled = !row_desc->segment.format.is_complex && row_desc->first_bin + bin > 0 &&
                          row_desc->first_bin + bin < (size_t)row_desc->output->fft.size / 2;
        size_t at = 2 * (signal * layout->bins + bin);
        float re = row_complex_part(layout, row, at), im = row_complex_part(layout, row, at + 1);
        sums[bin] += (float)(scale * (is_doubled ? 2 : 1)) * (re * re + im * im);
    }
}

void peaks_add(struct peaks *peaks, const struct row_desc *row_desc, const uint8_t *rows,
               size_t n_rows)
{
    if (level_product(&row_desc->layout) == PRODUCTS)
        return;
    size_t n_signals = MIN(row_desc->layout.n_signals, PEAK_SIGNALS);
    if (!peaks->row_desc || !same_axis(peaks->row_desc, row_desc)) {
        peaks_free(peaks);
        peaks->row_desc = row_desc_ref(row_desc);
        peaks->sums = calloc(n_signals * row_desc->layout.bins, sizeof(float));
        peaks->budget = max_budget;
    }
    double samples = (double)n_rows * (double)row_desc_step(row_desc);
    peaks->budget = fmin(peaks->budget + samples / samples_per_value, max_budget);
    for (size_t i = 0; i < n_rows && peaks->budget > 0 && peaks->sums; i++)
        for (size_t signal = 0; signal < n_signals; signal++)
            add_signal(peaks, row_desc, rows + i * row_desc->layout.bytes, signal);
}

static bool is_local_maximum(const float *sums, size_t bins, size_t bin)
{
    for (size_t other = bin - MIN(bin, NEIGHBOURS); other < MIN(bins, bin + NEIGHBOURS + 1);
         other++)
        if (other < bin ? sums[other] >= sums[bin] : sums[other] > sums[bin])
            return false;
    return sums[bin] > 0;
}

unsigned peaks_find(const struct peaks *peaks, unsigned signal, struct peak *found,
                    unsigned max_peaks)
{
    if (peaks->frames[signal] == 0)
        return 0;
    size_t bins = peaks->row_desc->layout.bins;
    const float *sums = peaks->sums + signal * bins;
    unsigned count = 0;
    for (size_t bin = 0; bin < bins; bin++) {
        if (!is_local_maximum(sums, bins, bin))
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
