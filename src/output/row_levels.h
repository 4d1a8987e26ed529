/* row_levels.h: one spectrum of levels for each plane of a row, whatever its products. A plane is a
 * signal, or a pair of them if the row has only `cross` or `stokes`. */
#pragma once

#include "output/row_desc.h"

/* The product that the levels are of. Those of `complex` are scaled as `power`. */
enum product row_levels_product(const struct row_layout *layout);
size_t row_levels_planes(const struct row_layout *layout);
uint32_t row_levels_frames(const struct row_layout *layout, const uint8_t *row, size_t plane);
/* Returns the levels, in the row itself or in `scratch`, which has a place for each bin. */
const float *row_levels(const struct row_desc *row_desc, const uint8_t *row, size_t plane,
                        float *scratch);
/* Adds levels of this many frames to sums of `before` frames. An empty channel's bins, which are
 * NaN, take their mean so far. */
void row_levels_add(const struct row_layout *layout, const float *levels, float frames,
                    float before, float *sums);
