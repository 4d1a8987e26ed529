/* place.h: copies samples into the CPU engine's sample ring, and out of it. */
#pragma once

#include "engine/engine.h"

/* Returns the number of the run's samples that are not finite, and moves the position
 * `non_finite_until` past them. */
uint64_t place_run(const struct ring_params *ring, struct run run, int64_t *non_finite_until);
/* A quick look at some samples of floats, which may be wrong to say yes. */
bool place_may_hold_non_finite(const struct ring_params *ring, uint32_t substream, uint64_t first,
                               uint64_t count);
void place_readback(const struct sample_buffer *buffer, const struct readback *readback);
/* Copies all of `from`, as the bytes from `first_byte` on, into the larger buffer `to`. */
void place_move(const struct sample_buffer *from, const struct sample_buffer *to,
                size_t first_byte);

static inline uint8_t *place_substream(const struct sample_buffer *buffer, uint32_t substream)
{
    return buffer->memory + substream * buffer->substream_bytes;
}
