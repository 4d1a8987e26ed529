/* npy_header.h: NumPy's description of a row, and the .npy header around it. */
#pragma once

#include "base/row.h"

enum {
    NPY_HEADER_BYTES = 2048
};

/* Appends the row's type as a Python literal, which numpy.lib.format.descr_to_dtype takes. */
void npy_append_row_type(char *text, size_t size, const struct row_layout *layout);
/* Returns the header's length, which does not depend on the count of rows. */
size_t npy_make_header(const struct row_layout *layout, uint64_t rows,
                       char header[NPY_HEADER_BYTES]);
