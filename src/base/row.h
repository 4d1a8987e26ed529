/* row.h: the layout of a row, the same in GPU memory, in host memory and in an .npy file. */
#pragma once

#include "base/product.h"

#include <stddef.h>
#include <stdint.h>

/* A row opens with these, then first_frequency_hz[signals], segment, frames[signals]. */
struct row_head {
    int64_t time_ns;
    int64_t sample;
};

struct row_layout {
    unsigned n_signals;
    unsigned bins;
    unsigned products;
    size_t segment_at;
    size_t frames_at;
    size_t values_at;  /* padding may lie before this offset */
    size_t values_end; /* and after this one */
    size_t product_at[PRODUCTS];
    size_t bytes;
};

struct row_layout row_layout_make(unsigned n_signals, unsigned bins, unsigned product_set);

static inline const uint32_t *row_frames(const struct row_layout *layout, const uint8_t *row)
{
    return (const uint32_t *)(row + layout->frames_at);
}

static inline const float *row_values(const struct row_layout *layout, const uint8_t *row,
                                      enum product product)
{
    return (const float *)(row + layout->product_at[product]);
}
