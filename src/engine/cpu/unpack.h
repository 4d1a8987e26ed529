/* unpack.h: converts a frame from the sample ring to floats, a tap at a time. A frame without a
 * filter bank has one tap. */
#pragma once

#include "engine/cpu/step.h"

/* These two take `size` samples from the frame's `first` on. `weights` has a value for each float.
 */
void unpack_samples(const struct cpu_frame *frame, size_t first, size_t size, const float *weights,
                    float *out);
void unpack_zero_missing(const struct cpu_frame *frame, size_t first, size_t size, float *samples);
/* Does both for one tap, and pads it. */
void unpack_tap(const struct cpu_frame *frame, uint32_t tap, const float *weights, float *out);
/* Adds one tap of a filter bank to the frame. */
void unpack_fold(const float *restrict tap, float *restrict frame, size_t floats);
