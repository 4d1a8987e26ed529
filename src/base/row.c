#include "base/row.h"

#include <string.h>

enum {
    ALIGNMENT = 16
};

static struct row_field describe_product(const struct row_layout *layout, enum product product)
{
    struct format format = {32, NUMBER_FLOAT, products[product].is_complex};
    if (product == PRODUCT_IQ)
        format = layout->iq_format;
    if (product == PRODUCT_COMPLEX && layout->complex_bits)
        format = (struct format){layout->complex_bits, NUMBER_SIGNED, true};
    struct row_field field = {products[product].name, format.is_complex ? 'c' : 'f',
                              format_sample_bits(format) / 8,
                              .planes = product_planes(product, layout->n_signals),
                              .bins = product == PRODUCT_IQ ? layout->iq_samples : layout->bins};
    if (format.kind != NUMBER_FLOAT) {
        field.kind = format.kind == NUMBER_SIGNED ? 'i' : 'u';
        field.item_bytes = format.bits / 8;
        field.parts = format.is_complex ? 2 : 0;
    }
    return field;
}

/* Lists the products in descending order of their items' size, which keeps them aligned with no
 * padding between fields. Sets `which` to each field's product, and returns their number. */
static unsigned product_fields(const struct row_layout *layout, struct row_field *fields,
                               enum product *which)
{
    unsigned count = 0;
    size_t at = layout->values_at;
    for (size_t bytes = 8; bytes > 0; bytes /= 2) {
        for (enum product product = 0; product < PRODUCTS; product++) {
            struct row_field field = describe_product(layout, product);
            if (!(layout->products & PRODUCT_BIT(product)) || field.item_bytes != bytes)
                continue;
            field.at = at;
            at += field.planes * row_field_plane_bytes(&field);
            which[count] = product;
            fields[count++] = field;
        }
    }
    return count;
}

struct row_layout row_layout_make(struct row_layout layout)
{
    unsigned n_signals = layout.n_signals;
    if (layout.packing != PACKING_ROWS) {
        layout.whole_bytes = layout.bytes =
            (size_t)n_signals * format_sample_bits(layout.iq_format) / 8;
        return layout;
    }
    size_t n_pairs = layout.products & PAIR_PRODUCTS ? product_planes(PRODUCT_CROSS, n_signals) : 0;
    bool has_integers =
        layout.complex_bits || (layout.iq_format.bits && layout.iq_format.kind != NUMBER_FLOAT);
    layout.segment_at = sizeof(struct row_head) + n_signals * sizeof(double);
    layout.frames_at = layout.segment_at + sizeof(uint32_t);
    layout.pair_frames_at = layout.frames_at + n_signals * sizeof(uint32_t);
    layout.channel_frames_at = layout.pair_frames_at + n_pairs * sizeof(uint32_t);
    layout.clipped_at = layout.channel_frames_at + sizeof(uint32_t) * n_signals * layout.channels;
    layout.counts_end = layout.clipped_at + (has_integers ? n_signals * sizeof(uint32_t) : 0);
    layout.header_fields_at = round_up(layout.counts_end, sizeof(int64_t));
    layout.values_end = layout.values_at =
        round_up(layout.header_fields_at + sizeof(int64_t) * layout.header_fields.count * n_signals,
                 ALIGNMENT);

    struct row_field fields[PRODUCTS];
    enum product which[PRODUCTS];
    unsigned count = product_fields(&layout, fields, which);
    for (unsigned i = 0; i < count; i++) {
        layout.product_at[which[i]] = fields[i].at;
        layout.values_end += fields[i].planes * row_field_plane_bytes(&fields[i]);
    }
    layout.whole_bytes = round_up(layout.values_end, ALIGNMENT);
    layout.bytes = layout.is_head_only ? layout.values_at : layout.whole_bytes;
    return layout;
}

unsigned row_fields(const struct row_layout *layout, struct row_field fields[MAX_ROW_FIELDS])
{
    size_t n_pairs = (layout->channel_frames_at - layout->pair_frames_at) / sizeof(uint32_t);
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
    if (layout->channels)
        *field++ = (struct row_field){
            "channel_frames", 'u', 4, layout->channel_frames_at, layout->n_signals,
            layout->channels};
    if (row_counts_clipped(layout))
        *field++ = (struct row_field){"clipped", 'u', 4, layout->clipped_at, layout->n_signals};
    for (unsigned i = 0; i < layout->header_fields.count; i++)
        *field++ = (struct row_field){
            layout->header_fields.items[i], 'i', 8,
            layout->header_fields_at + sizeof(int64_t) * i * layout->n_signals, layout->n_signals};
    enum product which[PRODUCTS];
    return (unsigned)(field - fields) + product_fields(layout, field, which);
}

bool row_name_is_taken(const char *name)
{
    struct row_field fields[MAX_ROW_FIELDS];
    struct row_layout fullest = row_layout_make(
        (struct row_layout){2, 1, PRODUCT_BIT(PRODUCTS) - 1, 8, .iq_format = {8}, .channels = 1});
    unsigned count = row_fields(&fullest, fields);
    while (count && strcmp(fields[count - 1].name, name) != 0)
        count--;
    return count;
}

void row_extract(const struct row_layout *layout, const uint8_t *rows, size_t n_rows,
                 unsigned signal, const struct row_layout *single, uint8_t *out)
{
    struct row_field from[MAX_ROW_FIELDS], to[MAX_ROW_FIELDS];
    row_fields(layout, from);
    unsigned count = row_fields(single, to);
    memset(out, 0, n_rows * single->bytes);
    for (; n_rows--; rows += layout->bytes, out += single->bytes) {
        for (unsigned i = 0; i < count; i++) {
            size_t bytes = row_field_plane_bytes(&to[i]);
            memcpy(out + to[i].at, rows + from[i].at + (from[i].planes ? signal * bytes : 0),
                   bytes);
        }
    }
}

float row_complex_part(const struct row_layout *layout, const uint8_t *row, size_t index)
{
    const void *values = row + layout->product_at[PRODUCT_COMPLEX];
    return layout->complex_bits == 8    ? (float)((const int8_t *)values)[index]
           : layout->complex_bits == 16 ? (float)((const int16_t *)values)[index]
                                        : ((const float *)values)[index];
}
