#include "base/row.h"

#include "base/bounds.h"

enum {
    ALIGNMENT = 16
};

struct row_layout row_layout_make(unsigned n_signals, unsigned bins, unsigned product_set)
{
    struct row_layout layout = {.n_signals = n_signals, .bins = bins, .products = product_set};
    layout.segment_at = sizeof(struct row_head) + n_signals * sizeof(double);
    layout.frames_at = layout.segment_at + sizeof(uint32_t);
    layout.counts_end = layout.pair_frames_at = layout.frames_at + n_signals * sizeof(uint32_t);
    if (product_set & PAIR_PRODUCTS)
        layout.counts_end += product_planes(PRODUCT_CROSS, n_signals) * sizeof(uint32_t);
    layout.values_at = round_up(layout.counts_end, ALIGNMENT);

    /* Complex products come first, which keeps them aligned with no padding between fields. */
    size_t at = layout.values_at;
    for (size_t floats = 2; floats > 0; floats--) {
        for (enum product product = 0; product < PRODUCTS; product++) {
            if (!(product_set & PRODUCT_BIT(product)) ||
                products[product].is_complex != (floats == 2))
                continue;
            layout.product_at[product] = at;
            at += floats * sizeof(float) * product_planes(product, n_signals) * bins;
        }
    }
    layout.values_end = at;
    layout.bytes = round_up(at, ALIGNMENT);
    return layout;
}

unsigned row_fields(const struct row_layout *layout, struct row_field fields[MAX_ROW_FIELDS])
{
    size_t n_pairs = (layout->counts_end - layout->pair_frames_at) / sizeof(uint32_t);
    struct row_field *field = fields;
    *field++ = (struct row_field){"time_ns", 'i', 8, offsetof(struct row_head, time_ns)};
    *field++ = (struct row_field){"sample", 'i', 8, offsetof(struct row_head, sample)};
    *field++ = (struct row_field){"bin_width_hz", 'f', 8, offsetof(struct row_head, bin_width_hz)};
    *field++ = (struct row_field){"first_frequency_hz", 'f', 8, sizeof(struct row_head),
                                  layout->n_signals};
    *field++ = (struct row_field){"segment", 'u', 4, layout->segment_at};
    *field++ = (struct row_field){"frames", 'u', 4, layout->frames_at, layout->n_signals};
    if (n_pairs)
        *field++ = (struct row_field){"pair_frames", 'u', 4, layout->pair_frames_at, n_pairs};
    for (size_t bytes = 8; bytes >= 4; bytes -= 4)
        for (enum product product = 0; product < PRODUCTS; product++)
            if (layout->products & PRODUCT_BIT(product) &&
                products[product].is_complex == (bytes == 8))
                *field++ = (struct row_field){products[product].name,
                                              bytes == 8 ? 'c' : 'f',
                                              bytes,
                                              layout->product_at[product],
                                              product_planes(product, layout->n_signals),
                                              layout->bins};
    return (unsigned)(field - fields);
}
