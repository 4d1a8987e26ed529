/* bin_limits.h: the level below which a bin is never hot. It comes from detect.threshold_db or
 * detect.mask, and is infinite where nothing may be found. */
#pragma once

#include "output/row_desc.h"

/* Fills `limits`, which has a place for each bin. Returns how many are finite. */
size_t bin_limits_fill(float *limits, const struct row_desc *row_desc, unsigned signal);
/* Returns the level that rounding to the input's integers gives to noise, or 0 for floats. */
float bin_limits_rounding_noise(const struct row_desc *row_desc, unsigned signal);
/* Returns the sum over all bins for a sine at full scale, or infinity if clipping cannot be told.
 */
float bin_limits_full_scale(const struct row_desc *row_desc, unsigned signal);
