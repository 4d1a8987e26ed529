/* reduce.h: the CPU engine's loops around engine/statistics.h. Sums are laid out as
 * [sum][baseline][bin], and spectra as (re, im) pairs of floats. Frame numbers count from the
 * reduction's first frame. */
#pragma once

#include "engine/statistics.h"

/* Returns the number of doubles in a product's sums. */
size_t reduce_sums(enum product product, uint32_t n_signals, uint32_t bins);
void reduce_begin(const struct reduction *work, double *sums);
/* Adds one signal's spectrum to the sums. For `complex`, copies it into its row instead. */
void reduce_signal(const struct reduction *work, uint32_t frame, uint32_t signal,
                   const float *spectrum, double *sums);
/* Adds one frame to the sums of every pair. The signals' spectra lie `stride` floats apart. */
void reduce_pairs(const struct reduction *work, uint32_t frame, const float *spectra, size_t stride,
                  double *sums);
void reduce_merge(const struct reduction *work, const double *from, double *into);
void reduce_finish(const struct reduction *work, uint32_t row, const double *sums);
