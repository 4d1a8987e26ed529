/* reduce.h: the CPU engine's loops around engine/statistics.h. Sums are [sum][subject][bin], and
 * spectra are pairs of floats. Frames count from the reduction's first. */
#pragma once

#include "engine/statistics.h"

/* Doubles that a product keeps. */
size_t reduce_sums(enum product product, uint32_t n_signals, uint32_t bins);
void reduce_begin(const struct reduction *work, double *sums);
/* For a product of single signals. */
void reduce_signal(const struct reduction *work, uint32_t frame, uint32_t signal,
                   const float *spectrum, double *sums);
/* For a product of pairs. Each signal's spectrum lies `stride` floats after the one before. */
void reduce_pairs(const struct reduction *work, uint32_t frame, const float *spectra, size_t stride,
                  double *sums);
void reduce_merge(const struct reduction *work, const double *from, double *into);
void reduce_finish(const struct reduction *work, uint32_t row, const double *sums);
