/* packed.h: unpacks integers of up to 16 bits, in any order and interleaving, eight at a time. */
#pragma once

#include "engine/cpu/place.h"

/* Unpacks the leading ones of `size` samples: none if the layout does not suit, and none from near
 * the end of the sample ring on. Returns how many. */
size_t packed_unpack(const struct ring_params *ring, struct engine_signal source,
                     uint64_t first_sample, size_t size, const float *weights, float *frame);
