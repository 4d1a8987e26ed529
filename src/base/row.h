/* row.h: the layout of a row, the same in GPU memory, in host memory and in an .npy file. */
#pragma once

#include "base/product.h"

#include <stddef.h>
#include <stdint.h>

/* A row starts with these fields, then first_frequency_hz[signals], segment, frames[signals] and,
 * if it holds a product of signal pairs, pair_frames[pairs]. */
struct row_head {
    int64_t time_ns;
    int64_t sample;
    double bin_width_hz;
};

/* Members that end in _at or _end are byte offsets from the start of the row. */
struct row_layout {
    unsigned n_signals;
    unsigned bins;
    unsigned products;
    size_t segment_at;
    size_t frames_at;
    size_t pair_frames_at;
    size_t counts_end;
    size_t values_at;  /* padding may precede this offset */
    size_t values_end; /* padding may follow this offset */
    size_t product_at[PRODUCTS];
    size_t bytes;
};

struct row_layout row_layout_make(unsigned n_signals, unsigned bins, unsigned product_set);

enum {
    MAX_ROW_FIELDS = 7 + PRODUCTS
};

struct row_field {
    const char *name;
    char kind; /* NumPy's letter: i, u, f or c */
    size_t item_bytes, at;
    size_t planes, bins; /* the array's shape; 0 for an absent dimension */
};

/* Lists the row's fields in ascending order of offset, and returns their number. */
unsigned row_fields(const struct row_layout *layout, struct row_field fields[MAX_ROW_FIELDS]);

static inline const uint32_t *row_frames(const struct row_layout *layout, const uint8_t *row)
{
    return (const uint32_t *)(row + layout->frames_at);
}

static inline const float *row_values(const struct row_layout *layout, const uint8_t *row,
                                      enum product product)
{
    return (const float *)(row + layout->product_at[product]);
}
