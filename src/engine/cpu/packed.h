/* packed.h: unpacks integers of up to 16 bits, in any order and interleaving, eight at a time. */
#pragma once

#include "engine/cpu/sample_ring.h"

/* Takes the arguments of unpack_frame, and unpacks the frame's leading samples: none if the layout
 * does not suit, and none from near the end of the sample ring on. Returns how many. */
size_t packed_unpack(const struct sample_ring *sample_ring, const struct engine_params *params,
                     const float *weights, uint32_t signal, int64_t first_sample, float *frame);
