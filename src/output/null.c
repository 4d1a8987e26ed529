/* null: takes rows and discards them. */
#include "output/output.h"

static int null_check(const struct config *config, const struct output_config *output,
                      struct error *err)
{
    return 0;
}

static int null_succeed(struct output_file *file, struct error *err)
{
    return 0;
}

static int null_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                      struct error *err)
{
    file->rows += n_rows;
    return 0;
}

static void null_describe(const struct output_file *file, json_t *sidecar)
{
}

static void null_release(struct output_file *file)
{
}

const struct output_ops output_null = {
    .name = "null:",
    .check = null_check,
    .begin = null_succeed,
    .write = null_write,
    .end = null_succeed,
    .describe = null_describe,
    .release = null_release,
};
