#include "engine/cpu/place.h"

#include "engine/cpu/vector.h"

static void copy_run(const struct sample_buffer *buffer, struct run run, bool big_endian)
{
    uint8_t *substream = place_substream(buffer, run.substream);
    size_t mask = buffer->substream_bytes - 1;
    for (; run.count; run.count--, run.source += run.stride, run.position += run.bits) {
        int64_t byte = run.position / 8;
        if (run.position % 8 == 0) {
            size_t at = (size_t)byte & mask, whole = run.bits / 8;
            size_t first = MIN(whole, buffer->substream_bytes - at);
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

/* Looks only at each number's top byte, eight bytes at a time, so it may be wrong to say yes. */
VECTORISED static bool may_hold_non_finite(struct format format, const uint8_t *payload,
                                           size_t bytes, uint64_t first_byte)
{
    uint8_t pattern[2][sizeof(uint64_t)] = {0};
    size_t width = format.bits / 8, top = format.big_endian ? 0 : width - 1;
    for (size_t at = (top - first_byte) % width; at < sizeof(uint64_t); at += width) {
        pattern[0][at] = 0x7F;
        pattern[1][at] = (uint8_t)(0x80 - (sample_infinity(format) >> 8));
    }
    uint64_t exponents, headroom, word = 0, sums = 0;
    memcpy(&exponents, pattern[0], sizeof(exponents));
    memcpy(&headroom, pattern[1], sizeof(headroom));
    for (size_t i = 0; i < bytes / sizeof(word); i++) {
        uint64_t whole;
        memcpy(&whole, payload + i * sizeof(whole), sizeof(whole));
        sums |= (whole & exponents) + headroom;
    }
    memcpy(&word, payload + bytes - bytes % sizeof(word), bytes % sizeof(word));
    return (sums | ((word & exponents) + headroom)) & UINT64_C(0x8080808080808080);
}

/* A sample that two payloads share counts with the second. */
static uint64_t count_non_finite(const struct ring_params *ring, struct run run, int64_t *until)
{
    struct format format = ring->layout.format;
    const uint8_t *substream = place_substream(&ring->buffer, run.substream);
    uint64_t count = 0, position = (uint64_t)run.position,
             period_bits = (uint64_t)format_sample_bits(format) * MAX(ring->layout.iq_run, 1);
    for (; run.count; run.count--, run.source += run.stride, position += run.bits) {
        /* The rest of such a sample may lie in a payload that has not come yet. */
        if (may_hold_non_finite(format, run.source, run.bits / 8, position / 8))
            *until = MAX(*until, (int64_t)(position + run.bits + period_bits));
        else if (position % period_bits == 0)
            continue;
        for (uint64_t index = sample_count_before(&ring->layout, position),
                      end = sample_count_before(&ring->layout, position + run.bits);
             index < end; index++)
            count += !sample_is_finite(&ring->layout, substream, ring->buffer.substream_bytes - 1,
                                       index) &&
                     (ring_takes_all_signals(ring) ||
                      signals_include(ring->signals, ring->n_signals, &ring->layout, run.substream,
                                      index));
    }
    return count;
}

bool place_may_hold_non_finite(const struct ring_params *ring, uint32_t substream, uint64_t first,
                               uint64_t count)
{
    const struct sample_layout *layout = &ring->layout;
    if (layout->interleave > 1 || layout->iq_run > 1)
        return true;
    const uint8_t *memory = place_substream(&ring->buffer, substream);
    size_t width = format_sample_bits(layout->format) / 8,
           at = first * width % ring->buffer.substream_bytes,
           bytes = MIN(count * width, ring->buffer.substream_bytes - at);
    return may_hold_non_finite(layout->format, memory + at, bytes, 0) ||
           may_hold_non_finite(layout->format, memory, count * width - bytes, 0);
}

uint64_t place_run(const struct ring_params *ring, struct run run, int64_t *non_finite_until)
{
    run = engine_coalesce_run(run);
    copy_run(&ring->buffer, run, ring->layout.format.big_endian);
    return ring->layout.format.kind == NUMBER_FLOAT ? count_non_finite(ring, run, non_finite_until)
                                                    : 0;
}

void place_move(const struct sample_buffer *from, const struct sample_buffer *to, size_t first_byte)
{
    size_t at = first_byte % from->substream_bytes, rest = from->substream_bytes - at;
    for (uint32_t substream = 0; substream < from->n_substreams; substream++) {
        const uint8_t *source = place_substream(from, substream);
        uint8_t *target = place_substream(to, substream);
        memcpy(target + first_byte % to->substream_bytes, source + at, rest);
        memcpy(target + (first_byte + rest) % to->substream_bytes, source, at);
    }
}

void place_readback(const struct sample_buffer *buffer, const struct readback *readback)
{
    size_t at = readback->first_byte % buffer->substream_bytes,
           first = MIN(readback->bytes, buffer->substream_bytes - at);
    for (uint32_t substream = 0; substream < buffer->n_substreams; substream++) {
        uint8_t *target = readback->target + substream * readback->bytes;
        memcpy(target, place_substream(buffer, substream) + at, first);
        memcpy(target + first, place_substream(buffer, substream), readback->bytes - first);
    }
}
