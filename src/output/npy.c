/* npy.c: the .npy output, a NumPy array of rows. The header's row count is updated after each
 * write. */
#include "output/npy_header.h"
#include "output/output.h"

#include <errno.h>

static size_t npy_row_bytes(const struct output_config *output, const struct row_layout *layout)
{
    return layout->bytes;
}

static int npy_begin(struct output_file *file, struct error *err)
{
    if (file->row_desc->layout.bytes >= 2 * GIB)
        return error_set(err,
                         "%s: NumPy cannot map a row of 2 GiB; lower fft.size or take fewer "
                         "signals",
                         file->path);
    char header[NPY_HEADER_BYTES];
    size_t length = npy_make_header(&file->row_desc->layout, file->rows, header);
    return output_append(file, header, length, 1, err) == 1 ? 0 : -1;
}

static int npy_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                     struct error *err)
{
    size_t written = output_append(file, rows, file->row_desc->layout.bytes, n_rows, err);
    file->rows += written;
    /* A pipe's header cannot be updated (ESPIPE); its reader reads to the end of the data
     * instead. */
    if (!npy_set_count(file->fd, file->rows) && errno != ESPIPE && written == n_rows)
        return error_set(err, "cannot write %s: %m", file->path);
    return written == n_rows ? 0 : -1;
}

const struct output_ops output_npy = {
    .suffix = ".npy",
    .row_bytes = npy_row_bytes,
    .begin = npy_begin,
    .write = npy_write,
};
