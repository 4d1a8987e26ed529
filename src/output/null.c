/* null: takes rows and discards them. */
#include "output/output.h"

static size_t null_row_bytes(const struct row_layout *layout)
{
    return 0;
}

static int null_check(const struct config *config, const struct output_config *output,
                      struct error *err)
{
    if (config_is_set(config, &output->rotate) || config_is_set(config, &output->keep))
        return config_refuse(config, &output->path, err, "null: has no files to rotate or keep");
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
    .row_bytes = null_row_bytes,
    .check = null_check,
    .begin = null_succeed,
    .write = null_write,
    .end = null_succeed,
    .describe = null_describe,
    .release = null_release,
};
