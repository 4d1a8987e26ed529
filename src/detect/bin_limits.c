#include "detect/bin_limits.h"

#include "base/ranges.h"

#include "config/tune.h"

#include <float.h>

/* Returns the bins whose centres lie from `low_hz` to `high_hz`. */
static struct range find_bins(const struct row_desc *row_desc, unsigned signal, long double low_hz,
                              long double high_hz)
{
    long double first_hz = row_desc_first_frequency_hz(row_desc, signal),
                width_hz = row_desc_bin_width_hz(row_desc), bins = row_desc->layout.bins;
    return (struct range){
        (int64_t)fminl(fmaxl(ceill((low_hz - first_hz) / width_hz - 1e-6L), 0), bins),
        (int64_t)fminl(fmaxl(floorl((high_hz - first_hz) / width_hz + 1e-6L) + 1, 0), bins)};
}

/* A bin at a step takes the lower level. */
static void draw_mask(float *limits, const struct row_desc *row_desc, unsigned signal)
{
    const struct number_list *mask = &row_desc->config->detect.mask;
    double first_hz = row_desc_first_frequency_hz(row_desc, signal),
           width_hz = row_desc_bin_width_hz(row_desc);
    for (size_t i = 0; i + 2 < mask->count; i += 2) {
        const long double *from = mask->items + i, *to = from + 2;
        struct range bins = find_bins(row_desc, signal, from[0], to[0]);
        for (int64_t bin = bins.begin; bin < bins.end && from[0] < to[0]; bin++) {
            long double share = (first_hz + (double)bin * width_hz - from[0]) / (to[0] - from[0]);
            double db = (double)(from[1] + fminl(fmaxl(share, 0), 1) * (to[1] - from[1]));
            limits[bin] = fminf(limits[bin], (float)fmin(pow(10, db / 10), FLT_MAX));
        }
    }
}

static void close_outside(float *limits, const struct row_desc *row_desc, unsigned signal,
                          long double low_hz, long double high_hz)
{
    struct range open = find_bins(row_desc, signal, low_hz, high_hz);
    for (int64_t bin = 0; bin < row_desc->layout.bins; bin++)
        limits[bin] = bin < open.begin || bin >= open.end ? INFINITY : limits[bin];
}

size_t bin_limits_fill(float *limits, const struct row_desc *row_desc, unsigned signal)
{
    const struct detect_config *detect = &row_desc->config->detect;
    size_t bins = row_desc->layout.bins, count = 0;
    float level = detect->mask.count ? INFINITY
                  : config_has_fixed_threshold(row_desc->config)
                      ? (float)fmin(pow(10, (double)detect->rows.threshold_db / 10), FLT_MAX)
                      : 0;
    for (size_t bin = 0; bin < bins; bin++)
        limits[bin] = level;
    draw_mask(limits, row_desc, signal);
    for (size_t i = 0; i < detect->ignore.count; i += 2) {
        struct range ignored =
            find_bins(row_desc, signal, detect->ignore.items[i], detect->ignore.items[i + 1]);
        for (int64_t bin = ignored.begin; bin < ignored.end; bin++)
            limits[bin] = INFINITY;
    }
    /* A row has the bins that any signal needs for the band. And beyond its flat part, a tuned band
     * has aliases, which would be events at a false frequency. */
    long double centre_hz = row_desc->segment.signals[signal].frequency_hz,
                half_hz = TUNE_FLAT_SHARE / 2 * row_desc->segment.rate_hz;
    if (config_has_band(row_desc->output))
        close_outside(limits, row_desc, signal, row_desc->output->band.low_hz,
                      row_desc->output->band.high_hz);
    else if (row_desc->decimation > 1)
        close_outside(limits, row_desc, signal, centre_hz - half_hz, centre_hz + half_hz);
    for (size_t bin = 0; bin < bins; bin++)
        count += limits[bin] < INFINITY;
    return count;
}

/* Returns the sum over all bins for a signal of this power. */
static double sum_of_bins(const struct row_desc *row_desc, unsigned signal, double power)
{
    return power * pow(10, row_desc_calibration_db(row_desc, signal) / 10) /
           row_desc_band_power(row_desc, 1);
}

/* Each component has a twelfth of a step squared, and real input has half as many bins. */
float bin_limits_rounding_noise(const struct row_desc *row_desc, unsigned signal)
{
    struct format format = row_desc->segment.format;
    double power = format.kind == NUMBER_FLOAT ? 0 : pow(format_scale(format), 2) / 6;
    return (float)(sum_of_bins(row_desc, signal, power) / (double)row_desc->output->fft.size);
}

/* Formats of a few bits are meant to be filled by noise. */
float bin_limits_full_scale(const struct row_desc *row_desc, unsigned signal)
{
    struct format format = row_desc->segment.format;
    return format.kind == NUMBER_FLOAT || format_value_bits(format) < 6
               ? INFINITY
               : (float)sum_of_bins(row_desc, signal, format.is_complex ? 1 : 0.5);
}
