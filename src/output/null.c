/* null.c: the null: output, which counts rows and discards them. */
#include "output/output.h"

static int null_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                      struct error *err)
{
    file->rows += n_rows;
    return 0;
}

const struct output_ops output_null = {.name = "null:", .write = null_write};
