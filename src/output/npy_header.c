#include "output/npy_header.h"

#include "base/bounds.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SHAPE_PREFIX_FORMAT "{'shape': (%20" PRIu64

static void append_padding(char *text, size_t size, size_t bytes)
{
    if (bytes)
        text_append(text, size, "('', '|V%zu'), ", bytes);
}

void npy_append_row_type(char *text, size_t size, const struct row_layout *layout)
{
    const char order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<';
    struct row_field fields[MAX_ROW_FIELDS];
    size_t count = row_fields(layout, fields), at = 0;
    text_append(text, size, "[");
    for (const struct row_field *field = fields; field < fields + count; field++) {
        append_padding(text, size, field->at - at);
        text_append(text, size, "('%s', '%c%c%zu'", field->name, order, field->kind,
                    field->item_bytes);
        if (field->parts)
            text_append(text, size, ", (%zu, %zu, %zu)", field->planes, field->bins, field->parts);
        else if (field->bins)
            text_append(text, size, ", (%zu, %zu)", field->planes, field->bins);
        else if (field->planes)
            text_append(text, size, ", (%zu,)", field->planes);
        text_append(text, size, "), ");
        at = field->at + MAX(field->planes, 1) * row_field_plane_bytes(field);
    }
    append_padding(text, size, layout->whole_bytes - at);
    text_append(text, size, "]");
}

size_t npy_make_header(const struct row_layout *layout, uint64_t rows,
                       char header[NPY_HEADER_BYTES])
{
    char *text = header + NPY_PREAMBLE_BYTES;
    size_t size = NPY_HEADER_BYTES - NPY_PREAMBLE_BYTES;
    snprintf(text, size, SHAPE_PREFIX_FORMAT ",), 'fortran_order': False, 'descr': ", rows);
    npy_append_row_type(text, size, layout);
    text_append(text, size, "}");

    size_t used = NPY_PREAMBLE_BYTES + strlen(text), length = round_up(used + 1, 64);
    size_t rest = length - NPY_PREAMBLE_BYTES;
    uint8_t preamble[NPY_PREAMBLE_BYTES] = "\x93NUMPY\1\0";
    preamble[8] = (uint8_t)rest;
    preamble[9] = (uint8_t)(rest >> 8);
    memcpy(header, preamble, sizeof(preamble));
    memset(header + used, ' ', length - used);
    header[length - 1] = '\n';
    return length;
}

size_t npy_header_bytes(const uint8_t preamble[NPY_PREAMBLE_BYTES])
{
    return NPY_PREAMBLE_BYTES + (size_t)(preamble[8] | preamble[9] << 8);
}

bool npy_set_count(int fd, uint64_t rows)
{
    char text[64];
    int bytes = snprintf(text, sizeof(text), SHAPE_PREFIX_FORMAT, rows);
    return pwrite(fd, text, (size_t)bytes, NPY_PREAMBLE_BYTES) == bytes;
}
