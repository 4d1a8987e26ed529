#include "engine/cpu/unpack.h"

#include "engine/cpu/gather.h"
#include "engine/cpu/packed.h"
#include "engine/cpu/vector.h"

#include <endian.h>

typedef void converter(struct format format, const uint8_t *restrict in,
                       const float *restrict weights, float *restrict out, size_t count);

#define CONVERTER(name, type, value)                                                               \
    VECTORISED static void name(struct format format, const uint8_t *restrict in,                  \
                                const float *restrict weights, float *restrict out, size_t count)  \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            type code;                                                                             \
            memcpy(&code, in + i * sizeof(code), sizeof(code));                                    \
            out[i] = (float)(value)*weights[i];                                                    \
        }                                                                                          \
    }

static inline int32_t signed_value(struct format format, uint32_t word)
{
    unsigned unused_bits = 32 - format_value_bits(format);
    return (int32_t)(word << (unused_bits - format.valid_shift)) >> unused_bits;
}

CONVERTER(convert_i8, int8_t, code)
CONVERTER(convert_u8, uint8_t, code - 128)
CONVERTER(convert_i16_le, uint16_t, signed_value(format, le16toh(code)))
CONVERTER(convert_i16_be, uint16_t, signed_value(format, be16toh(code)))
CONVERTER(convert_f16_le, uint16_t, sample_half_float(le16toh(code)))
CONVERTER(convert_f32_le, uint32_t, sample_float(le32toh(code)))
CONVERTER(convert_f32_be, uint32_t, sample_float(be32toh(code)))

static converter *find_converter(const struct sample_layout *layout)
{
    struct format format = layout->format;
    if (layout->interleave > 1 || layout->iq_run > 1 || layout->swap_iq)
        return NULL;
    if (format.bits == 8 && format.kind != NUMBER_VDIF && !format.valid_bits)
        return format.kind == NUMBER_SIGNED ? convert_i8 : convert_u8;
    if (format.bits == 16 && format.kind == NUMBER_SIGNED)
        return format.big_endian ? convert_i16_be : convert_i16_le;
    if (format.bits == 16 && format.kind == NUMBER_FLOAT && !format.big_endian)
        return convert_f16_le;
    if (format.bits == 32 && format.kind == NUMBER_FLOAT)
        return format.big_endian ? convert_f32_be : convert_f32_le;
    return NULL;
}

void unpack_samples(const struct cpu_frame *frame, size_t first, size_t size, const float *weights,
                    float *out)
{
    const struct ring_params *ring = frame->ring;
    const struct sample_layout *layout = &ring->layout;
    const struct format format = layout->format;
    struct engine_signal source = frame->shape->signals[frame->signal];
    const uint8_t *substream = place_substream(&ring->buffer, source.substream);
    size_t parts = format.is_complex ? 2 : 1, mask = ring->buffer.substream_bytes - 1;
    uint64_t first_sample = (uint64_t)frame->batch->first_sample + frame->offset + first;

    if (frame->shape->n_channels) {
        gather_samples(ring, source, first_sample, size, out, 2);
        for (size_t i = 0; i < 2 * size; i++)
            out[i] *= weights[i];
        return;
    }
    converter *convert = find_converter(layout);
    if (convert) {
        size_t width = format.bits / 8, count = parts * size,
               at = first_sample * parts * width & mask;
        size_t part = MIN(count, (mask + 1 - at) / width);
        convert(format, substream + at, weights, out, part);
        convert(format, substream, weights + part, out + part, count - part);
        return;
    }
    for (size_t n = packed_unpack(ring, source, first_sample, size, weights, out); n < size; n++) {
        uint64_t index = sample_index(layout, first_sample + n, source.interleave_index);
        for (unsigned part = 0; part < parts; part++) {
            uint64_t code =
                sample_code(format, substream, mask, sample_component(layout, index, part));
            out[parts * n + part] = sample_value(format, code) * weights[parts * n + part];
        }
    }
}

void unpack_tap(const struct cpu_frame *frame, uint32_t tap, const float *weights, float *out)
{
    size_t length = frame->shape->length, parts = frame->shape->is_complex ? 2 : 1;
    memset(out + parts * length, 0, parts * (frame->shape->size - length) * sizeof(*out));
    unpack_samples(frame, tap * length, length, weights, out);
    unpack_zero_missing(frame, tap * length, length, out);
}

void unpack_zero_missing(const struct cpu_frame *frame, size_t first, size_t size, float *samples)
{
    size_t parts = frame->shape->is_complex ? 2 : 1;
    for (size_t n = 0; n < size && frame->mask; n++) {
        uint32_t rest = frame->mask[(first + n) / 32] >> (first + n) % 32;
        if (rest & 1)
            samples[parts * n] = samples[parts * n + parts - 1] = 0;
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
