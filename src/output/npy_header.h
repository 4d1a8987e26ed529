/* npy_header.h: NumPy's description of a row, and the .npy header around it. */
#pragma once

#include "base/row.h"

enum {
    NPY_HEADER_BYTES = 4096, /* at most */
    NPY_PREAMBLE_BYTES = 10,
};

/* Appends the row's type as a Python literal, which numpy.lib.format.descr_to_dtype takes. */
void npy_append_row_type(char *text, size_t size, const struct row_layout *layout);
/* Builds the header and returns its length, which does not depend on `rows`. */
size_t npy_make_header(const struct row_layout *layout, uint64_t rows,
                       char header[NPY_HEADER_BYTES]);
size_t npy_header_bytes(const uint8_t preamble[NPY_PREAMBLE_BYTES]);
/* Updates the row count in a file that starts with such a header. Returns false with errno set on
 * failure. */
bool npy_set_count(int fd, uint64_t rows);
