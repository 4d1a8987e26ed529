/* sample.h: reads one sample out of a timeline. Compiled as C and as CUDA, so that both engines
 * decode alike; each has faster paths for the common formats. */
#pragma once

#include "base/format.h"

#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define BOTH_ENGINES static inline __host__ __device__
#else
#define BOTH_ENGINES static inline
#endif

struct sample_layout {
    struct format format;
    uint32_t interleave, run;
    bool swap_iq, conjugate;
};

/* Index in its lane of sample `n` of the signal that has this turn. */
BOTH_ENGINES uint64_t sample_index(const struct sample_layout *layout, uint64_t n,
                                   uint32_t interleave_index)
{
    if (layout->run == 1)
        return n * layout->interleave + interleave_index;
    return (n / layout->run * layout->interleave + interleave_index) * layout->run +
           n % layout->run;
}

/* The code of the component at this bit, from a circular buffer of `mask` + 1 bytes. */
BOTH_ENGINES uint64_t sample_code_at(struct format format, const uint8_t *substream, uint64_t mask,
                                     uint64_t bit)
{
    uint64_t code = 0;
    unsigned skip = (unsigned)(bit % 8), bytes = (skip + format.bits + 7) / 8;
    for (unsigned i = 0; i < bytes; i++) {
        uint64_t byte = substream[(bit / 8 + i) & mask];
        code = format.big_endian ? code << 8 | byte : code | byte << 8 * i;
    }
    code >>= format.big_endian ? 8 * bytes - skip - format.bits : skip;
    return format.bits < 64 ? code & ((UINT64_C(1) << format.bits) - 1) : code;
}

BOTH_ENGINES uint64_t sample_code(struct format format, const uint8_t *substream, uint64_t mask,
                                  uint64_t component)
{
    return sample_code_at(format, substream, mask, component * format.bits);
}

/* Its value about zero. Integers are not yet divided by full scale: the weights do that. */
BOTH_ENGINES float sample_value(struct format format, uint64_t code)
{
    if (format.kind == NUMBER_FLOAT && format.bits == 32) {
        uint32_t word = (uint32_t)code;
        float value;
        memcpy(&value, &word, sizeof(value));
        return value;
    }
    if (format.kind == NUMBER_FLOAT) {
        double value;
        memcpy(&value, &code, sizeof(value));
        return (float)value;
    }
    int64_t half = INT64_C(1) << (format.bits - 1);
    if (format.kind == NUMBER_SIGNED)
        return (float)(((int64_t)code ^ half) - half);
    float level = (float)((int64_t)code - half);
    if (format.kind == NUMBER_VDIF && format.bits == 2 && (code == 0 || code == 3))
        return (code ? 0.5F : -0.5F) * 3.316505F;
    return level + (format.bits < 8 || format.kind == NUMBER_VDIF ? 0.5F : 0.0F);
}

/* The bits of timeline byte `byte` that a payload at `position` covers, and their values. */
BOTH_ENGINES uint8_t sample_splice(const uint8_t *payload, uint32_t bits, int64_t position,
                                   bool big_endian, int64_t byte, uint8_t *covered)
{
    unsigned value = 0, cover = 0;
    for (unsigned i = 0; i < 8; i++) {
        int64_t from = 8 * byte + i - position;
        if (from < 0 || from >= bits)
            continue;
        unsigned to = big_endian ? 7 - i : i;
        cover |= 1U << to;
        value |= ((unsigned)payload[from / 8] >> (big_endian ? 7 - from % 8 : from % 8) & 1U) << to;
    }
    *covered = (uint8_t)cover;
    return (uint8_t)value;
}
