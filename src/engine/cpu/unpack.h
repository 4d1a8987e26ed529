/* unpack.h: converts a frame from the sample ring to floats, a tap at a time. A frame without a
 * filter bank has one tap. */
#pragma once

#include "engine/cpu/step.h"

/* `weights` has one value for each float of `out`. */
void unpack_tap(const struct cpu_frame *frame, uint32_t tap, const float *weights, float *out);
void unpack_zero_missing(const struct cpu_frame *frame, uint32_t tap, float *samples);
/* Adds one tap of a filter bank to the frame. */
void unpack_fold(const float *restrict tap, float *restrict frame, size_t floats);
