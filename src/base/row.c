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
    layout.values_at = round_up(layout.frames_at + n_signals * sizeof(uint32_t), ALIGNMENT);

    /* Complex products come first, which keeps them aligned with no padding between fields. */
    size_t at = layout.values_at;
    for (size_t floats = 2; floats > 0; floats--) {
        for (int product = 0; product < PRODUCTS; product++) {
            if (!(product_set & PRODUCT_BIT(product)) ||
                products[product].is_complex != (floats == 2))
                continue;
            layout.product_at[product] = at;
            at += floats * sizeof(float) * n_signals * bins;
        }
    }
    layout.values_end = at;
    layout.bytes = round_up(at, ALIGNMENT);
    return layout;
}
