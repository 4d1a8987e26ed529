#include "detect/noise.h"

static const double default_threshold = 10, default_false_per_s = 0.5 / 3600, min_window_rows = 64;

/* The mean of the largest of n exponential values. */
static double harmonic_number(double n)
{
    return log(n + 0.5) + 0.5772 + 1 / (24 * (n + 0.5) * (n + 0.5));
}

static double value_chance(const struct noise *noise, double level)
{
    return noise->is_of_max ? fmin(0.5, noise->frames * exp(-level * noise->mean))
                            : spectrum_noise_chance(noise->shape, level);
}

static double value_level(const struct noise *noise, double chance)
{
    return noise->is_of_max ? log(noise->frames / chance) / noise->mean
                            : spectrum_noise_ratio(noise->shape, chance);
}

struct noise noise_of_rows(const struct row_desc *row_desc)
{
    const struct config *config = row_desc->config;
    const struct detect_config *detect = &config->detect;
    double row_s = row_desc_row_seconds(row_desc),
           values_per_s = (double)row_desc->layout.bins * row_desc->layout.n_signals / row_s;
    struct noise noise = {
        .frames = row_desc_independent_frames(row_desc, (double)row_desc->average),
        .is_of_max = detect->is_of_max,
        .resolution = fmax(1, 1.3 * row_desc->noise_bandwidth_hz / row_desc_bin_width_hz(row_desc)),
        .window_rows = (float)fmax(min_window_rows, (double)detect->noise_time / row_s),
    };
    double variance_of_max = M_PI * M_PI / 6 - 1 / (noise.frames + 0.55);
    noise.mean = noise.is_of_max ? harmonic_number(noise.frames) : 1;
    noise.shape =
        noise.is_of_max ? fmax(1, noise.mean * noise.mean / variance_of_max) : noise.frames;
    double threshold = pow(10, (double)detect->above_noise_db / 10), real_threshold = 0;
    if (!config_is_set(config, &detect->above_noise_db)) {
        double level = value_level(&noise, fmin(1e-3, default_false_per_s / values_per_s));
        threshold = fmax(default_threshold, level);
        real_threshold = 2 * level;
    }
    noise.threshold = (float)threshold;
    noise.real_threshold = (float)real_threshold;
    noise.release = (float)fmin(
        threshold, fmax(threshold / 2, value_level(&noise, 1e-3 / row_desc->layout.bins)));
    noise.rare = (float)fmax(2, value_level(&noise, 1e-4));
    noise.false_per_s =
        config_has_fixed_threshold(config) ? 0 : value_chance(&noise, threshold) * values_per_s;
    return noise;
}
