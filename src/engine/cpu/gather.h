/* gather.h: converts the samples of one channel to floats. They lie far apart, in any order. */
#pragma once

#include "engine/engine.h"

/* Gives `count` complex samples from `first` on, in the format's own steps, `stride` floats apart.
 */
void gather_samples(const struct ring_params *ring, struct engine_signal source, uint64_t first,
                    size_t count, float *out, size_t stride);
