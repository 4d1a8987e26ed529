/* Eight numbers are a whole number of bytes from the next eight. So one pattern serves a whole
 * frame: it shuffles the bytes of each number into a word of its own, and shifts it into place. */
#include "engine/cpu/packed.h"

#include "engine/cpu/vector.h"

enum {
    LANES = 8,
    /* A shuffle reaches this many bytes, so each half of the lanes has a load of its own. */
    LOAD_BYTES = 16,
};

typedef uint8_t byte_vector __attribute__((vector_size(LOAD_BYTES)));
typedef uint32_t half_vector __attribute__((vector_size(LOAD_BYTES)));
typedef uint32_t word_vector __attribute__((vector_size(4 * LANES)));
typedef int32_t signed_vector __attribute__((vector_size(4 * LANES)));
typedef float float_vector __attribute__((vector_size(4 * LANES)));

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE __builtin_shuffle
#endif

struct pattern {
    size_t starts[2], step; /* in bytes */
    byte_vector shuffles[2];
    word_vector shifts;
};

/* Returns false if four numbers lie too far apart for one load. */
static bool make_pattern(const struct sample_layout *layout, size_t first_bit,
                         struct pattern *pattern)
{
    struct format format = layout->format;
    size_t parts = format.is_complex ? 2 : 1, stride = parts * format.bits * layout->interleave;
    pattern->step = stride / parts;
    for (size_t lane = 0; lane < LANES; lane++) {
        size_t half = lane / 4, sample_bit = first_bit + lane / parts * stride;
        if (lane % 4 == 0)
            pattern->starts[half] = sample_bit / 8;
        size_t bit =
            sample_bit + (lane % parts ^ layout->swap_iq) * format.bits - 8 * pattern->starts[half];
        if (bit + format.bits > (size_t)8 * LOAD_BYTES)
            return false;
        uint32_t order = 0;
        for (size_t i = 0; i < 4; i++)
            order |= (uint32_t)((bit / 8 + i) % LOAD_BYTES) << 8 * (format.big_endian ? 3 - i : i);
        memcpy((uint8_t *)&pattern->shuffles[half] + 4 * (lane % 4), &order, sizeof(order));
        pattern->shifts[lane] =
            (uint32_t)(format.big_endian ? 32 - format.bits - bit % 8 : bit % 8) +
            format.valid_shift;
    }
    return true;
}

VECTORISED static void convert(const struct pattern *restrict pattern, struct format format,
                               const uint8_t *restrict in, const float *restrict weights,
                               float *restrict out, size_t groups)
{
    uint32_t half = 1U << (format_value_bits(format) - 1),
             flip = format.kind == NUMBER_SIGNED ? half : 0;
    float zero = format.kind == NUMBER_SIGNED ? (float)half : (float)format_zero(format);
    bool has_outer_levels = format_has_outer_levels(format);
    for (size_t group = 0; group < groups; group++, in += pattern->step) {
        byte_vector low, high;
        float_vector weight;
        memcpy(&low, in + pattern->starts[0], sizeof(low));
        memcpy(&high, in + pattern->starts[1], sizeof(high));
        memcpy(&weight, weights + group * LANES, sizeof(weight));
        word_vector words = __builtin_shufflevector(
            (half_vector)SHUFFLE(low, pattern->shuffles[0]),
            (half_vector)SHUFFLE(high, pattern->shuffles[1]), 0, 1, 2, 3, 4, 5, 6, 7);
        signed_vector codes = (signed_vector)((words >> pattern->shifts & (2 * half - 1)) ^ flip);
        float_vector values = __builtin_convertvector(codes, float_vector) - zero;
        if (has_outer_levels) {
            /* Both terms are exact, and the second is 0 for the inner levels. */
            signed_vector outer = (codes == 0) - (codes == 3);
            values += __builtin_convertvector(outer, float_vector) * (SAMPLE_OUTER_LEVEL - 1.5F);
        }
        values *= weight;
        memcpy(out + group * LANES, &values, sizeof(values));
    }
}

size_t packed_unpack(const struct ring_params *ring, struct engine_signal source,
                     uint64_t first_sample, size_t size, const float *weights, float *frame)
{
    const struct sample_layout *layout = &ring->layout;
    size_t first_bit = sample_index(layout, first_sample, source.interleave_index) *
                           format_sample_bits(layout->format) &
                       (8 * ring->buffer.substream_bytes - 1);
    struct pattern pattern;
    if (layout->run > 1 || layout->iq_run > 1 || layout->format.bits > 16 ||
        layout->format.kind == NUMBER_FLOAT || !make_pattern(layout, first_bit, &pattern))
        return 0;
    /* A load must not reach past the frame either, where another thread may be writing. */
    size_t parts = layout->format.is_complex ? 2 : 1;
    size_t end = MIN(pattern.starts[0] + (parts * size - 2) * pattern.step / LANES,
                     ring->buffer.substream_bytes),
           first_end = pattern.starts[1] + LOAD_BYTES;
    size_t groups = first_end <= end ? (end - first_end) / pattern.step + 1 : 0;
    groups = MIN(groups, parts * size / LANES);
    convert(&pattern, layout->format, place_substream(&ring->buffer, source.substream), weights,
            frame, groups);
    return groups * LANES / parts;
}
