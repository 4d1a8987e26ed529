/* sample_ring.h: the CPU engine's sample ring, which is a circular buffer of packed samples for
 * each substream, addressed by position in bits. */
#pragma once

#include "engine/engine.h"

struct sample_ring {
    uint8_t *memory;
    size_t substream_bytes; /* a power of two */
    uint32_t n_substreams;
};

/* Returns the bytes that sample_ring_reserve would allocate, or 0 if the ring is large enough. */
size_t sample_ring_growth(const struct sample_ring *sample_ring,
                          const struct engine_params *params);
int sample_ring_reserve(struct sample_ring *sample_ring, const struct engine_params *params,
                        struct error *err);
void sample_ring_free(struct sample_ring *sample_ring);
void sample_ring_place(const struct sample_ring *sample_ring, struct run run, bool big_endian);
void sample_ring_readback(const struct sample_ring *sample_ring, const struct readback *readback);

static inline uint8_t *sample_ring_substream(const struct sample_ring *sample_ring,
                                             uint32_t substream)
{
    return sample_ring->memory + substream * sample_ring->substream_bytes;
}
