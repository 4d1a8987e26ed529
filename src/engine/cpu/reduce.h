/* reduce.h: the CPU engine's loops around engine/statistics.h. Sums are laid out as
 * [sum][baseline][bin], and spectra as (re, im) pairs of floats from the band's first bin on. */
#pragma once

#include "engine/statistics.h"

/* Returns the number of doubles in a product's sums. */
size_t reduce_sums(enum product product, uint32_t n_signals, uint32_t bins);
void reduce_begin(const struct reduction *work, double *sums);
/* Writes one signal's spectrum into the frame's row. */
void reduce_complex(const struct reduction *work, uint32_t frame, uint32_t signal,
                    const float *spectrum);
/* Adds one signal's spectrum to the sums. */
void reduce_signal(const struct reduction *work, uint32_t frame, uint32_t signal,
                   const float *spectrum, double *sums);
/* Adds one frame to the sums of every pair. `spectra` is [signal][bin]. */
void reduce_pairs(const struct reduction *work, uint32_t frame, const float *spectra, double *sums);
void reduce_merge(const struct reduction *work, const double *from, double *into);
void reduce_finish(const struct reduction *work, uint32_t row, const double *sums);
