/* sample.h: reads one sample out of the sample ring. Compiled as C and as CUDA, so that both
 * engines decode alike; each has faster paths for the common formats. */
#pragma once

#include "base/bounds.h"
#include "base/format.h"

#include <stdint.h>
#include <string.h>

/* The outer levels of 2-bit VDIF, where the inner ones are 0.5. */
#define SAMPLE_OUTER_LEVEL (0.5F * 3.316505F)

/* Returns the index within the substream of sample `n` of the signal at `interleave_index`. */
BOTH_ENGINES uint64_t sample_index(const struct sample_layout *layout, uint64_t n,
                                   uint32_t interleave_index)
{
    if (layout->run == 1)
        return n * layout->interleave + interleave_index;
    if (layout->block) {
        uint64_t first =
            (layout->block_shift ? n >> layout->block_shift : n / layout->block) * layout->block;
        uint32_t rest = (uint32_t)(n - first),
                 runs = layout->run == layout->block ? 0 : rest / layout->run;
        return first * layout->interleave + (interleave_index + runs * layout->run_step +
                                             (rest - runs * layout->run) * layout->step);
    }
    return (n / layout->run * layout->interleave + interleave_index) * layout->run +
           n % layout->run;
}

/* Returns the index among a substream's components of the I (part 0) or Q of its sample `index`. */
BOTH_ENGINES uint64_t sample_component(const struct sample_layout *layout, uint64_t index,
                                       unsigned part)
{
    part ^= layout->swap_iq;
    if (layout->iq_run <= 1)
        return layout->format.is_complex ? 2 * index + part : index;
    return (index / layout->iq_run * 2 + part) * layout->iq_run + index % layout->iq_run;
}

/* Returns how many of a substream's samples have all their components before `position`. */
BOTH_ENGINES uint64_t sample_count_before(const struct sample_layout *layout, uint64_t position)
{
    uint64_t components = position / layout->format.bits, run = MAX(layout->iq_run, 1);
    if (!layout->format.is_complex)
        return components;
    return components / (2 * run) * run + MAX(components % (2 * run), run) - run;
}

/* Returns the raw code of the component (a real sample, an I or a Q) that starts at `bit`, in a
 * circular buffer of `mask` + 1 bytes. */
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

BOTH_ENGINES float sample_float(uint32_t word)
{
    float value;
    memcpy(&value, &word, sizeof(value));
    return value;
}

/* Converts IEEE binary16. */
BOTH_ENGINES float sample_half_float(uint32_t code)
{
    uint32_t exponent = code >> 10 & 31, fraction = code & 1023;
    float size = exponent
                     ? sample_float((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13)
                     : (float)fraction / (1 << 24);
    return code >> 15 ? -size : size;
}

/* Returns a code's value, centred on zero. Integers are not divided by full scale here, because the
 * rows' scales include that factor. */
BOTH_ENGINES float sample_value(struct format format, uint64_t code)
{
    if (format.kind == NUMBER_FLOAT && format.bits <= 32)
        return format.bits == 32 ? sample_float((uint32_t)code) : sample_half_float((uint32_t)code);
    if (format.kind == NUMBER_FLOAT) {
        double value;
        memcpy(&value, &code, sizeof(value));
        return (float)value;
    }
    int64_t half = INT64_C(1) << (format_value_bits(format) - 1);
    code = code >> format.valid_shift & (uint64_t)(2 * half - 1);
    if (format.kind == NUMBER_SIGNED)
        return (float)(((int64_t)code ^ half) - half);
    if (format_has_outer_levels(format) && (code == 0 || code == 3))
        return code ? SAMPLE_OUTER_LEVEL : -SAMPLE_OUTER_LEVEL;
    return (float)((int64_t)code - half) + (format_is_symmetric(format) ? 0.5F : 0.0F);
}

/* For a payload that starts or ends inside a byte. Returns the bits that a payload at `position`
 * contributes to byte `byte` of the sample ring, and sets `covered` to the mask of those bits. */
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

/* Returns the lowest value of a float's top 16 bits, less its sign, that float32 cannot hold. */
BOTH_ENGINES unsigned sample_infinity(struct format format)
{
    return format.bits == 16 ? 0x7C00 : format.bits == 32 ? 0x7F80 : 0x47F0;
}

/* Whether sample `index` of a substream of floats, of `mask` + 1 bytes, is finite. */
BOTH_ENGINES bool sample_is_finite(const struct sample_layout *layout, const uint8_t *substream,
                                   uint64_t mask, uint64_t index)
{
    struct format format = layout->format;
    unsigned bytes = format.bits / 8, parts = format.is_complex ? 2 : 1;
    bool is_finite = true;
    for (unsigned part = 0; part < parts; part++) {
        const uint8_t *at = substream + (sample_component(layout, index, part) * bytes & mask);
        unsigned high = at[format.big_endian ? 0 : bytes - 1],
                 low = at[format.big_endian ? 1 : bytes - 2];
        is_finite &= ((high & 0x7F) << 8 | low) < sample_infinity(format);
    }
    return is_finite;
}
