#include "engine/cpu/gather.h"

#include "engine/cpu/place.h"

/* Evenly spaced samples. */
struct stretch {
    const uint8_t *substream;
    uint64_t mask, index, step;
    size_t count, stride;
};

/* The width is a constant at each call. `shifts` move I and Q to the bottom of a sample's bytes. */
static inline void gather_small(unsigned bits, struct format format, const unsigned shifts[2],
                                struct stretch in, float *restrict out)
{
    unsigned half = 1U << (bits - 1), flip = format.kind == NUMBER_SIGNED ? half : 0;
    float zero = (float)half - (format_is_symmetric(format) ? 0.5F : 0);
    for (uint64_t at = in.index * (bits / 4); in.count--;
         at += in.step * (bits / 4), out += in.stride) {
        const uint8_t *sample = in.substream + (at & in.mask);
        unsigned both = bits == 4 ? sample[0] : (unsigned)(sample[0] | sample[1] << 8);
        out[0] = (float)(int)((both >> shifts[0] & (2 * half - 1)) ^ flip) - zero;
        out[1] = (float)(int)((both >> shifts[1] & (2 * half - 1)) ^ flip) - zero;
    }
}

static void gather_stretch(const struct sample_layout *layout, struct stretch in, float *out)
{
    struct format format = layout->format;
    bool is_q_low = format.big_endian != layout->swap_iq;
    const unsigned shifts[] = {is_q_low ? format.bits : 0, is_q_low ? 0 : format.bits};
    if (format.bits == 8 && !format.valid_bits)
        gather_small(8, format, shifts, in, out);
    else if (format.bits == 4 && !format.valid_bits)
        gather_small(4, format, shifts, in, out);
    else
        for (; in.count--; in.index += in.step, out += in.stride)
            for (unsigned part = 0; part < 2; part++)
                out[part] =
                    sample_value(format, sample_code(format, in.substream, in.mask,
                                                     sample_component(layout, in.index, part)));
}

void gather_samples(const struct ring_params *ring, struct engine_signal source, uint64_t first,
                    size_t count, float *out, size_t stride)
{
    const struct sample_layout *layout = &ring->layout;
    struct stretch stretch = {
        place_substream(&ring->buffer, source.substream), ring->buffer.substream_bytes - 1,
        .step = layout->block ? layout->step : layout->interleave, .stride = stride};
    for (; count; count -= stretch.count, first += stretch.count, out += stretch.count * stride) {
        stretch.index = sample_index(layout, first, source.interleave_index);
        stretch.count = layout->block ? MIN(count, layout->run - first % layout->run) : count;
        gather_stretch(layout, stretch, out);
    }
}
