#include "engine/cpu/iq.h"

#include "engine/cpu/place.h"
#include "engine/cpu/unpack.h"
#include "engine/cpu/vector.h"
#include "engine/iq.h"

enum {
    PIECE = 512 /* samples */
};

/* The format is a constant in each loop, so that the compiler can use vectors. */
#define ENCODE(type, own_kind, is_big_endian)                                                      \
    if (format.bits == 8 * sizeof(type) && format.kind == (own_kind) &&                            \
        format.big_endian == (is_big_endian))                                                      \
        for (size_t i = 0; i < count; i++)                                                         \
    ((type *)out)[i] = (type)iq_encode(                                                            \
        (struct format){8 * sizeof(type), own_kind, false, is_big_endian}, in[i], &clipped)

/* Returns how many numbers were clipped. */
VECTORISED static uint32_t encode(struct format format, const float *restrict in,
                                  void *restrict out, size_t count)
{
    uint32_t clipped = 0;
    ENCODE(uint8_t, NUMBER_SIGNED, false);
    ENCODE(uint8_t, NUMBER_UNSIGNED, false);
    ENCODE(uint16_t, NUMBER_SIGNED, false);
    ENCODE(uint16_t, NUMBER_SIGNED, true);
    ENCODE(uint16_t, NUMBER_UNSIGNED, false);
    ENCODE(uint16_t, NUMBER_UNSIGNED, true);
    ENCODE(uint32_t, NUMBER_FLOAT, false);
    ENCODE(uint32_t, NUMBER_FLOAT, true);
    return clipped;
}

static void spread(const uint8_t *samples, size_t bytes, size_t count, uint8_t *out, size_t stride)
{
    for (; count--; samples += bytes, out += stride) {
        if (bytes == 8)
            memcpy(out, samples, 8);
        else if (bytes == 4)
            memcpy(out, samples, 4);
        else if (bytes == 2)
            memcpy(out, samples, 2);
        else
            *out = *samples;
    }
}

/* `values` is NULL if none of them was clipped. */
static void write_flags(const struct reduction *work, const struct cpu_frame *frame, uint32_t first,
                        uint32_t count, const float *values)
{
    struct format format = work->layout.iq_format;
    struct sample_flags *flags = iq_flags(work, frame->signal) + (frame->offset + first) / 32;
    for (uint32_t group = 0; 32 * group < count; group++)
        flags[group] = (struct sample_flags){frame->mask ? frame->mask[first / 32 + group] : 0};
    for (uint32_t n = 0; n < count && values; n++) {
        for (unsigned part = 0; part <= format.is_complex; part++) {
            uint32_t clipped = 0;
            iq_encode(format, *values++, &clipped);
            flags[n / 32].clipped[part] |= clipped << n % 32;
        }
    }
}

/* Whether a piece of bare samples lies in the ring just as it must be written. */
static bool is_copy(const struct reduction *work, const struct cpu_frame *frame)
{
    const struct sample_layout *layout = &frame->ring->layout;
    return work->layout.packing != PACKING_ROWS && !frame->mask && work->gain == 1 &&
           !work->rights_iq && format_equal(layout->format, work->layout.iq_format) &&
           !layout->format.valid_bits && layout->interleave == 1 && layout->iq_run <= 1 &&
           !layout->swap_iq && iq_stride(&work->layout) == format_sample_bits(layout->format) / 8;
}

static void copy(const struct reduction *work, const struct cpu_frame *frame)
{
    const struct sample_buffer *buffer = &frame->ring->buffer;
    const uint8_t *ring = place_substream(buffer, frame->shape->signals[frame->signal].substream);
    uint8_t *out = iq_sample(work, 0, frame->signal, frame->offset);
    size_t stride = iq_stride(&work->layout), bytes = stride * frame->shape->size,
           at = stride * ((size_t)frame->batch->first_sample + frame->offset) %
                buffer->substream_bytes,
           part = MIN(bytes, buffer->substream_bytes - at);
    memcpy(out, ring + at, part);
    memcpy(out + part, ring, bytes - part);
    memset(iq_flags(work, frame->signal) + frame->offset / 32, 0,
           row_flag_groups(frame->shape->size) * sizeof(struct sample_flags));
}

void iq_write(const struct reduction *work, const struct cpu_frame *frame, uint32_t row)
{
    if (is_copy(work, frame)) {
        copy(work, frame);
        return;
    }
    const struct row_layout *layout = &work->layout;
    bool is_bare = layout->packing != PACKING_ROWS;
    size_t parts = frame->shape->is_complex ? 2 : 1,
           bytes = format_sample_bits(layout->iq_format) / 8;
    float weights[2 * PIECE], values[2 * PIECE],
        sign = work->rights_iq ? frame->shape->signals[frame->signal].sign : 1;
    for (size_t n = 0; n < MIN(frame->shape->size, PIECE); n++) {
        weights[2 * n] = work->gain;
        weights[2 * n + 1] = sign * work->gain;
    }
    uint32_t all_clipped = 0;
    static _Thread_local uint32_t codes[2 * PIECE];
    for (uint32_t first = 0; first < frame->shape->size; first += PIECE) {
        uint32_t count = MIN(frame->shape->size - first, PIECE),
                 taken = MIN(frame->shape->length - MIN(frame->shape->length, first), count);
        unpack_samples(frame, first, taken, weights, values);
        unpack_zero_missing(frame, first, taken, values);
        memset(values + parts * taken, 0, parts * (count - taken) * sizeof(*values));

        uint8_t *out = iq_sample(work, row, frame->signal, first + (is_bare ? frame->offset : 0));
        bool is_spread = iq_stride(layout) != bytes;
        uint32_t clipped =
            encode(layout->iq_format, values, is_spread ? (void *)codes : out, parts * count);
        if (is_spread)
            spread((const uint8_t *)codes, bytes, count, out, iq_stride(layout));
        if (is_bare)
            write_flags(work, frame, first, count, clipped ? values : NULL);
        all_clipped += clipped;
    }
    if (row_counts_clipped(layout))
        ((uint32_t *)reduction_field(work, row, layout->clipped_at))[frame->signal] = all_clipped;
}
