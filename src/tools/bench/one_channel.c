#include "tools/bench/one_channel.h"

#include "base/memory.h"
#include "config/channels.h"

/* The signals are where the benchmark's sender has them. */
static void locate(struct row_desc *single, unsigned ascending)
{
    const struct channels *channels = &single->input.channels;
    uint32_t channel = channels->width_hz < 0 ? channels->count - 1 - ascending : ascending,
             interleave = single->input.interleave;
    for (struct signal_info *signal = single->signals;
         signal < single->signals + single->segment.n_signals; signal++) {
        signal->substream = (uint32_t)signal->id / interleave * channels_groups(channels) +
                            channel / channels->per_packet;
        signal->interleave_index = channels_index(
            channels, interleave, channel % channels->per_packet, signal->interleave_index);
    }
}

const struct row_desc *one_channel_take(const struct row_desc *row_desc, const uint8_t *row,
                                        unsigned channel, uint8_t **out)
{
    const struct row_layout *whole = &row_desc->layout;
    struct range bins = row_desc_channel_bins(row_desc, channel);
    struct row_desc *single = (struct row_desc *)row_desc_of_segment(row_desc, &row_desc->segment);
    single->layout.bins = (unsigned)(bins.end - bins.begin);
    single->layout.channels = 0;
    single->layout = row_layout_make(single->layout);
    single->first_bin = ((unsigned)row_desc->output->fft.size - row_desc->channel_bins) / 2 +
                        (row_desc->first_bin + (unsigned)bins.begin) % row_desc->channel_bins;
    locate(single, row_desc->first_bin / row_desc->channel_bins + channel);

    *out = memcpy(memory_new(single->layout.bytes, 1), row, whole->channel_frames_at);
    for (unsigned signal = 0; signal < whole->n_signals; signal++)
        ((uint32_t *)(*out + whole->frames_at))[signal] =
            row_channel_frames(whole, row, signal)[channel];
    for (enum product product = 0; product < PRODUCTS; product++) {
        size_t width = product == PRODUCT_COMPLEX && whole->complex_bits
                           ? whole->complex_bits / 4
                           : sizeof(float) * (products[product].is_complex ? 2 : 1),
               planes = whole->products & PRODUCT_BIT(product)
                            ? product_planes(product, whole->n_signals)
                            : 0;
        for (size_t plane = 0; plane < planes; plane++)
            memcpy(*out + single->layout.product_at[product] + plane * single->layout.bins * width,
                   row + whole->product_at[product] +
                       (plane * whole->bins + (size_t)bins.begin) * width,
                   single->layout.bins * width);
    }
    return single;
}
