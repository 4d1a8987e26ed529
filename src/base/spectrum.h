/* spectrum.h: the statistics of noise in a spectrum, and measures of the signals in one. */
#pragma once

#include <stddef.h>

/* A mean of n independent frames of noise has a gamma distribution, whose shape is n. This returns
 * the chance that it lies further from its expectation than `ratio` does, on the same side. It errs
 * upward, by up to a fifth. */
double spectrum_noise_chance(double shape, double ratio);
/* Returns the ratio above 1 that has this chance. */
double spectrum_noise_ratio(double shape, double chance);

/* Returns the median of up to 1024 values that are spread evenly over these. */
float spectrum_median(const float *values, size_t count);

struct band_measures {
    double sum;
    double occupied_bins; /* the width that leaves 0.5% of the sum on each side */
};

struct band_measures spectrum_measure_band(const float *power, size_t bins);
