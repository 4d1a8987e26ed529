#include "engine/cpu/unpack.h"

#include "engine/cpu/packed.h"
#include "engine/cpu/vector.h"

#include <endian.h>

typedef void converter(const uint8_t *restrict in, const float *restrict weights,
                       float *restrict out, size_t count);

#define CONVERTER(name, type, value)                                                               \
    VECTORISED static void name(const uint8_t *restrict in, const float *restrict weights,         \
                                float *restrict out, size_t count)                                 \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            type code;                                                                             \
            memcpy(&code, in + i * sizeof(code), sizeof(code));                                    \
            out[i] = (float)(value)*weights[i];                                                    \
        }                                                                                          \
    }

CONVERTER(convert_i8, int8_t, code)
CONVERTER(convert_u8, uint8_t, code - 128)
CONVERTER(convert_i16_le, uint16_t, (int16_t)le16toh(code))
CONVERTER(convert_i16_be, uint16_t, (int16_t)be16toh(code))
CONVERTER(convert_f16_le, uint16_t, sample_half_float(le16toh(code)))
CONVERTER(convert_f32_le, uint32_t, sample_float(le32toh(code)))
CONVERTER(convert_f32_be, uint32_t, sample_float(be32toh(code)))

static converter *find_converter(const struct sample_layout *layout)
{
    struct format format = layout->format;
    if (layout->interleave > 1 || layout->swap_iq)
        return NULL;
    if (format.bits == 8 && format.kind != NUMBER_VDIF)
        return format.kind == NUMBER_SIGNED ? convert_i8 : convert_u8;
    if (format.bits == 16 && format.kind == NUMBER_SIGNED)
        return format.big_endian ? convert_i16_be : convert_i16_le;
    if (format.bits == 16 && format.kind == NUMBER_FLOAT && !format.big_endian)
        return convert_f16_le;
    if (format.bits == 32 && format.kind == NUMBER_FLOAT)
        return format.big_endian ? convert_f32_be : convert_f32_le;
    return NULL;
}

void unpack_frame(const struct sample_ring *sample_ring, const struct engine_params *params,
                  const float *weights, uint32_t signal, int64_t first_sample, float *frame)
{
    const struct sample_layout *layout = &params->layout;
    const struct format format = layout->format;
    const uint8_t *substream =
        sample_ring_substream(sample_ring, params->signals[signal].substream);
    size_t parts = format.is_complex ? 2 : 1, mask = sample_ring->substream_bytes - 1;

    converter *convert = find_converter(layout);
    if (convert) {
        size_t width = format.bits / 8, count = parts * params->shape.size;
        size_t at = (size_t)first_sample * parts * width & mask;
        size_t first = MIN(count, (sample_ring->substream_bytes - at) / width);
        convert(substream + at, weights, frame, first);
        convert(substream, weights + first, frame + first, count - first);
        return;
    }
    size_t swap = layout->swap_iq && format.is_complex;
    size_t done = packed_unpack(sample_ring, params, weights, signal, first_sample, frame);
    for (size_t n = done; n < params->shape.size; n++) {
        uint64_t index = sample_index(layout, (uint64_t)first_sample + n,
                                      params->signals[signal].interleave_index);
        for (size_t part = 0; part < parts; part++) {
            uint64_t code = sample_code(format, substream, mask, parts * index + (part ^ swap));
            frame[parts * n + part] = sample_value(format, code) * weights[parts * n + part];
        }
    }
}

void unpack_zero_missing(const struct engine_params *params, const uint32_t *mask, size_t first,
                         float *frame)
{
    size_t parts = params->shape.is_complex ? 2 : 1;
    for (size_t n = 0; n < params->shape.size; n++) {
        uint32_t rest = mask[(first + n) / 32] >> (first + n) % 32;
        if (rest & 1)
            frame[parts * n] = frame[parts * n + parts - 1] = 0;
        else if (!rest)
            n += 31 - (first + n) % 32;
    }
}

VECTORISED static void add_floats(const float *restrict from, float *restrict into, size_t count)
{
    for (size_t i = 0; i < count; i++)
        into[i] += from[i];
}

void unpack_fold(const float *restrict tap, float *restrict frame, size_t floats)
{
    add_floats(tap, frame, floats);
}
