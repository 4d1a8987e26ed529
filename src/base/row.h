/* row.h: the layout of a row, the same in GPU memory, in host memory and in an .npy file. */
#pragma once

#include "base/bounds.h"
#include "base/format.h"
#include "base/product.h"

#include <stddef.h>
#include <stdint.h>

/* A row starts with these fields, then first_frequency_hz[signals], segment, frames[signals] and,
 * if it holds a product of signal pairs, pair_frames[pairs]. Channelised input adds
 * channel_frames[signals][channels]. With `complex` or `iq` as integers, clipped[signals] follows.
 * Then come the header fields, which the engines leave zero. */
struct row_head {
    int64_t time_ns;
    int64_t sample;
    double bin_width_hz;
};

/* The names of the header fields that rows hold. They belong to the config. */
struct row_names {
    const char *const *items;
    unsigned count;
};

/* An output of bare samples has a row for each instant, with no head. A chunk of them is followed
 * by their flags, as [signal][group]. */
enum row_packing {
    PACKING_ROWS,
    PACKING_INTERLEAVED, /* bare: [sample][signal] */
    PACKING_PLANAR,      /* bare: [signal][sample] */
};

/* These have a bit for each of a group of 32 bare samples. */
struct sample_flags {
    uint32_t missing;
    uint32_t clipped[2]; /* I and Q */
};

/* Members that end in _at or _end are byte offsets from the start of the row. */
struct row_layout {
    unsigned n_signals;
    unsigned bins;
    unsigned products;
    unsigned complex_bits; /* of each integer of `complex`; 0 for floats */
    struct row_names header_fields;
    unsigned iq_samples;
    struct format iq_format;
    enum row_packing packing;
    unsigned channels; /* that its bins lie in; 0 unless the input is channelised */
    bool is_head_only; /* the products stay in GPU memory, and a row here ends before them */

    /* These follow from the above. */
    size_t segment_at;
    size_t frames_at;
    size_t pair_frames_at;
    size_t channel_frames_at;
    size_t clipped_at;
    size_t counts_end;
    size_t header_fields_at; /* int64_t [field][signal] */
    size_t values_at;        /* padding may precede this offset */
    size_t values_end;       /* padding may follow this offset */
    size_t product_at[PRODUCTS];
    size_t bytes;
    size_t whole_bytes; /* with the products, wherever they are */
};

/* Returns the layout with its offsets and its size. */
struct row_layout row_layout_make(struct row_layout layout);

static inline struct row_layout row_layout_head(struct row_layout layout, bool is_head_only)
{
    layout.is_head_only = is_head_only;
    return row_layout_make(layout);
}

BOTH_ENGINES bool row_counts_clipped(const struct row_layout *layout)
{
    return layout->counts_end > layout->clipped_at;
}

BOTH_ENGINES size_t row_flag_groups(size_t n_rows)
{
    return (n_rows + 31) / 32;
}

/* Returns the offset of a signal's flags in a chunk of bare samples. */
BOTH_ENGINES size_t row_flags_at(const struct row_layout *layout, size_t n_rows, unsigned signal)
{
    return (n_rows * layout->bytes + 15) / 16 * 16 +
           signal * row_flag_groups(n_rows) * sizeof(struct sample_flags);
}

static inline size_t row_chunk_bytes(const struct row_layout *layout, size_t n_rows)
{
    return layout->packing == PACKING_ROWS
               ? n_rows * layout->bytes
               : round_up(row_flags_at(layout, n_rows, layout->n_signals), 16);
}

enum {
    MAX_ROW_FIELDS = 9 + MAX_HEADER_FIELDS + PRODUCTS
};

struct row_field {
    const char *name;
    char kind; /* NumPy's letter: i, u, f or c */
    size_t item_bytes, at;
    size_t planes, bins, parts; /* the array's shape; 0 for an absent dimension */
};

static inline size_t row_field_plane_bytes(const struct row_field *field)
{
    return field->item_bytes * MAX(field->bins, 1) * MAX(field->parts, 1);
}

/* Lists the row's fields in ascending order of offset, and returns their number. */
unsigned row_fields(const struct row_layout *layout, struct row_field fields[MAX_ROW_FIELDS]);

/* Whether rows can have a field of this name that is no header field. */
bool row_name_is_taken(const char *name);

/* Copies one signal's share of each of `n_rows` rows into rows of the layout `single`, which has
 * one signal. No product may be of pairs. */
void row_extract(const struct row_layout *layout, const uint8_t *rows, size_t n_rows,
                 unsigned signal, const struct row_layout *single, uint8_t *out);
/* Returns a number of `complex`, counting real and imaginary parts apart. */
float row_complex_part(const struct row_layout *layout, const uint8_t *row, size_t index);

static inline const uint32_t *row_frames(const struct row_layout *layout, const uint8_t *row)
{
    return (const uint32_t *)(row + layout->frames_at);
}

static inline const float *row_values(const struct row_layout *layout, const uint8_t *row,
                                      enum product product)
{
    return (const float *)(row + layout->product_at[product]);
}

static inline const uint32_t *row_channel_frames(const struct row_layout *layout,
                                                 const uint8_t *row, size_t signal)
{
    return (const uint32_t *)(row + layout->channel_frames_at) + signal * layout->channels;
}
