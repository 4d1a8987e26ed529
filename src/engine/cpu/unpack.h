/* unpack.h: converts one frame, or one tap of it, from the sample ring to windowed floats. */
#pragma once

#include "engine/cpu/sample_ring.h"

/* Unpacks shape.size samples into `frame`. `weights` has one value for each float of `frame`. */
void unpack_frame(const struct sample_ring *sample_ring, const struct engine_params *params,
                  const float *weights, uint32_t signal, int64_t first_sample, float *frame);
/* Zeroes the samples whose bits are set, from bit `first` of the mask on. */
void unpack_zero_missing(const struct engine_params *params, const uint32_t *mask, size_t first,
                         float *frame);
/* Adds one tap of a filter bank to the frame. */
void unpack_fold(const float *restrict tap, float *restrict frame, size_t floats);
