/* sent_samples.h: the samples that an output of a timed run should have had, in float64. Tuned ones
 * come from a plain mixer and FIR filter, which share no arithmetic with the engines. */
#pragma once

#include "output/row_desc.h"
#include "tools/bench/traffic.h"

#include <complex.h>

/* Gives `count` samples of a signal from `first` on, as they were sent, in units of full scale.
 * Returns false if one is missing. */
bool sent_samples(const struct traffic *traffic, const struct row_desc *row_desc, unsigned signal,
                  int64_t first, size_t count, double complex *samples);
