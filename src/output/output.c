#include "output/output.h"

#include "base/file_use.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* Kinds without files come first, so that "shm:a.npy" is not taken for a .npy file. */
static const struct output_ops *const kinds[] = {
    &output_shm, &output_gpu,  &output_feed, &output_pipe,  &output_null, &output_difi, &output_cu8,
    &output_cs8, &output_cs16, &output_cf32, &output_sigmf, &output_npy,  &output_fil,  &output_csv,
};

static bool matches(const struct output_ops *ops, const char *path)
{
    if (ops->suffix)
        return text_ends_with(path, ops->suffix);
    return strchr(ops->name, ':') ? text_starts_with(path, ops->name)
                                  : strcmp(path, ops->name) == 0;
}

const struct output_ops *output_kind(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (matches(kinds[i], path))
            return kinds[i];
    return NULL;
}

static int check_keys(const struct config *config, const struct output_config *output,
                      const struct output_ops *ops, struct error *err)
{
    const struct fil_config *fil = &output->fil;
    const struct {
        const void *field;
        bool applies;
    } keys[] = {
        {&output->rotate, ops->suffix},           {&output->keep, ops->suffix},
        {&output->ring_size, ops->ring_bytes},    {&fil->source_name, ops == &output_fil},
        {&fil->ra, ops == &output_fil},           {&fil->dec, ops == &output_fil},
        {&fil->telescope_id, ops == &output_fil}, {&fil->machine_id, ops == &output_fil},
        {&fil->bits, ops == &output_fil},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!keys[i].applies && config_is_set(config, keys[i].field))
            return config_refuse(config, keys[i].field, err, "has no meaning for %s", output->path);
    if (!ops->suffix && strstr(output->path, SIGNAL_FIELD))
        return config_refuse(
            config, &output->path, err,
            SIGNAL_FIELD " makes files, and %s is none; give each signal an output, with signals",
            output->path);
    return ops->check ? ops->check(config, output, err) : 0;
}

int output_check(const struct config *config, const struct output_config *output, struct error *err)
{
    const struct output_ops *ops = output_kind(output->path);
    if (ops)
        return check_keys(config, output, ops, err);
    char known[192] = "";
    for (size_t i = COUNT_OF(kinds); i-- > 0;)
        text_append(known, sizeof(known), "%s%s%s", kinds[i]->suffix ? "NAME" : "",
                    kinds[i]->suffix ? kinds[i]->suffix : kinds[i]->name, i ? ", " : "");
    return config_refuse(config, &output->path, err, "%s is of no known kind; use one of %s",
                         output->path, known);
}

bool output_is_paced(const struct output_config *output)
{
    return output->role == ROLE_LISTED && output_kind(output->path) == &output_difi;
}

size_t output_ring_bytes(const struct output_config *output)
{
    const struct output_ops *ops = output->role == ROLE_LISTED ? output_kind(output->path) : NULL;
    return ops && ops->ring_bytes ? ops->ring_bytes(output) : 0;
}

size_t output_append(struct output_file *file, const void *records, size_t bytes, size_t count,
                     struct error *err)
{
    size_t done = 0;
    while (done < bytes * count) {
        ssize_t wrote = write(file->fd, (const char *)records + done, bytes * count - done);
        if (wrote < 0 && file_should_retry(file->fd, POLLOUT))
            continue;
        if (wrote <= 0) {
            error_describe(err, false, "cannot write %s: %m", file->path);
            break;
        }
        done += (size_t)wrote;
    }
    int cause = errno;
    file->bytes += (off_t)(done - done % bytes);
    if (done % bytes && ftruncate(file->fd, file->bytes) < 0)
        text_append(err->text, sizeof(err->text), "; its last row is incomplete");
    errno = cause;
    return done / bytes;
}
