#include "engine/cpu/sample_ring.h"

#include "base/memory.h"

size_t sample_ring_growth(const struct sample_ring *sample_ring, const struct engine_params *params)
{
    return engine_sample_ring_growth(sample_ring->n_substreams, sample_ring->substream_bytes,
                                     params);
}

int sample_ring_reserve(struct sample_ring *sample_ring, const struct engine_params *params,
                        struct error *err)
{
    size_t bytes = sample_ring_growth(sample_ring, params);
    if (!bytes)
        return 0;
    struct sample_ring grown = {memory_map(bytes), params->sample_ring_bytes, params->n_substreams};
    if (!grown.memory)
        return error_set(err, "no memory for the sample ring; lower fft.size or input.reorder");
    /* Tile the new buffer with copies of the old one, so that every position still maps to its
     * sample under the larger address mask. */
    for (size_t at = 0; at < bytes && grown.n_substreams == sample_ring->n_substreams;
         at += sample_ring->substream_bytes)
        memcpy(grown.memory + at,
               sample_ring_substream(sample_ring, (uint32_t)(at / grown.substream_bytes)),
               sample_ring->substream_bytes);
    sample_ring_free(sample_ring);
    *sample_ring = grown;
    return 0;
}

void sample_ring_free(struct sample_ring *sample_ring)
{
    memory_unmap(sample_ring->memory, sample_ring->n_substreams * sample_ring->substream_bytes);
    *sample_ring = (struct sample_ring){0};
}

void sample_ring_place(const struct sample_ring *sample_ring, struct run run, bool big_endian)
{
    run = engine_coalesce_run(run);
    uint8_t *substream = sample_ring_substream(sample_ring, run.substream);
    size_t mask = sample_ring->substream_bytes - 1;
    for (; run.count; run.count--, run.source += run.stride, run.position += run.bits) {
        int64_t byte = run.position / 8;
        if (run.position % 8 == 0) {
            size_t at = (size_t)byte & mask, whole = run.bits / 8;
            size_t first = MIN(whole, sample_ring->substream_bytes - at);
            memcpy(substream + at, run.source, first);
            memcpy(substream, run.source + first, whole - first);
            byte += (int64_t)whole;
        }
        for (; 8 * byte < run.position + run.bits; byte++) {
            uint8_t covered, *target = &substream[(size_t)byte & mask];
            uint8_t value =
                sample_splice(run.source, run.bits, run.position, big_endian, byte, &covered);
            *target = (uint8_t)((*target & ~covered) | value);
        }
    }
}

void sample_ring_readback(const struct sample_ring *sample_ring, const struct readback *readback)
{
    size_t at = readback->first_byte % sample_ring->substream_bytes,
           first = MIN(readback->bytes, sample_ring->substream_bytes - at);
    for (uint32_t substream = 0; substream < sample_ring->n_substreams; substream++) {
        uint8_t *target = readback->target + substream * readback->bytes;
        memcpy(target, sample_ring_substream(sample_ring, substream) + at, first);
        memcpy(target + first, sample_ring_substream(sample_ring, substream),
               readback->bytes - first);
    }
}
