#include "output/output.h"

#include <errno.h>
#include <unistd.h>

static const struct output_ops *const kinds[] = {
    &output_npy,
    &output_fil,
    &output_null,
};

const struct output_ops *output_kind(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct output_ops *ops = kinds[i];
        if (ops->suffix ? text_ends_with(path, ops->suffix) : text_starts_with(path, ops->name))
            return ops;
    }
    return NULL;
}

int output_check(const struct config *config, const struct output_config *output, struct error *err)
{
    char known[128] = "";
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        text_append(known, sizeof(known), "%s%s%s", i ? ", " : "", kinds[i]->suffix ? "NAME" : "",
                    kinds[i]->suffix ? kinds[i]->suffix : kinds[i]->name);
    const struct output_ops *ops = output_kind(output->path);
    if (ops)
        return ops->check(config, output, err);
    return config_refuse(config, &output->path, err, "%s is of no known kind; use one of %s",
                         output->path, known);
}

size_t output_append(struct output_file *file, const void *records, size_t bytes, size_t count,
                     struct error *err)
{
    size_t done = 0;
    while (done < bytes * count) {
        ssize_t wrote = write(file->fd, (const char *)records + done, bytes * count - done);
        if (wrote < 0 && errno == EINTR)
            continue;
        if (wrote <= 0) {
            error_describe(err, false, "cannot write %s: %m", file->path);
            break;
        }
        done += (size_t)wrote;
    }
    file->bytes += (off_t)(done - done % bytes);
    if (done % bytes && ftruncate(file->fd, file->bytes) < 0)
        text_append(err->text, sizeof(err->text), "; its last row is incomplete");
    return done / bytes;
}
