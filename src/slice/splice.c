#include "slice/splice.h"

#include "base/file_use.h"
#include "base/json.h"
#include "base/memory.h"

#include "output/npy_header.h"
#include "output/sidecar.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct part_file {
    const char *path;
    int fd;
    off_t bytes, header_bytes;
    uint64_t rows;
};

static int read_at(const struct part_file *part, void *buffer, size_t bytes, off_t offset,
                   struct error *err)
{
    return pread(part->fd, buffer, bytes, offset) == (ssize_t)bytes
               ? 0
               : error_set(err, "cannot read all of %s", part->path);
}

static int copy(struct splice *splice, const struct part_file *part, off_t from, off_t end,
                struct error *err)
{
    uint8_t *buffer = memory_new(MIB, 1);
    int rc = 0;
    for (size_t bytes; rc == 0 && (bytes = MIN(MIB, (size_t)(end - from))); from += (off_t)bytes)
        if (read_at(part, buffer, bytes, from, err) < 0 ||
            output_append(&splice->file, buffer, bytes, 1, err) != 1)
            rc = -1;
    free(buffer);
    return rc;
}

static int put_row(void *user, const float *row, bool is_filled, struct error *err)
{
    struct splice *splice = user;
    return output_append(&splice->file, row, sizeof(float) * splice->filler.channels, 1, err) == 1
               ? 0
               : -1;
}

static int add_filterbank_rows(struct splice *splice, const struct part_file *part, json_t *filled,
                               struct error *err)
{
    size_t row_bytes = sizeof(float) * splice->filler.channels, next = 0;
    float *row = memory_new(row_bytes, 1);
    int rc = 0;
    for (uint64_t i = 0; i < part->rows && rc == 0; i++) {
        bool is_empty = next < json_array_size(filled) &&
                        (uint64_t)json_integer_value(json_array_get(filled, next)) == i;
        next += is_empty;
        if (read_at(part, row, row_bytes, part->header_bytes + (off_t)(i * row_bytes), err) < 0 ||
            gap_filler_add(&splice->filler, is_empty ? NULL : row,
                           (struct gap_sink){put_row, splice}, err) < 0)
            rc = -1;
    }
    free(row);
    return rc;
}

static void add_counts(json_t *into, json_t *from)
{
    const char *name;
    json_t *value;
    json_object_foreach(into, name, value)
    {
        if (json_is_object(value))
            add_counts(value, json_object_get(from, name));
        else
            json_integer_set(value, json_integer_value(value) +
                                        json_integer_value(json_object_get(from, name)));
    }
}

void splice_add_counters(struct splice *splice, json_t *counters)
{
    add_counts(json_object_get(splice->sidecar, "counters"), counters);
}

static void merge_sidecar(struct splice *splice, json_t *sidecar)
{
    if (!splice->sidecar) {
        splice->sidecar = json_deep_copy(sidecar);
        return;
    }
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(sidecar, "repeated_rows"), i, row)
        json_array_append_new(
            json_object_get(splice->sidecar, "repeated_rows"),
            json_integer((json_int_t)splice->file.rows + json_integer_value(row)));
    if (json_is_false(json_object_get(sidecar, "repeated_rows_complete")))
        json_object_set_new(splice->sidecar, "repeated_rows_complete", json_false());
    json_t *clipped = json_object_get(splice->sidecar, "clipped_values");
    json_integer_set(clipped, json_integer_value(clipped) +
                                  json_integer_value(json_object_get(sidecar, "clipped_values")));
    splice_add_counters(splice, json_object_get(sidecar, "counters"));
}

static int add_part(struct splice *splice, struct part_file *part, json_t *sidecar,
                    struct error *err)
{
    uint8_t preamble[NPY_PREAMBLE_BYTES];
    if (splice->kind == &output_npy) {
        if (read_at(part, preamble, sizeof(preamble), 0, err) < 0)
            return -1;
        part->header_bytes = (off_t)npy_header_bytes(preamble);
    } else if (splice->kind == &output_fil) {
        size_t channels = (size_t)json_integer_value(json_object_get(sidecar, "bins")) *
                          (size_t)MAX(json_integer_value(json_object_get(sidecar, "nifs")), 1);
        if (!splice->sidecar)
            gap_filler_init(&splice->filler, channels,
                            json_number_at(sidecar, "average") * json_number_at(sidecar, "hop") /
                                json_number_at(sidecar, "sample_rate_hz"),
                            json_object_get(sidecar, "channels"));
        part->header_bytes = part->bytes - (off_t)(part->rows * channels * sizeof(float));
    }
    if (!splice->sidecar && copy(splice, part, 0, part->header_bytes, err) < 0)
        return -1;
    merge_sidecar(splice, sidecar);
    splice->file.rows += part->rows;
    if (splice->kind == &output_fil)
        return add_filterbank_rows(splice, part, json_object_get(sidecar, "repeated_rows"), err);
    return copy(splice, part, part->header_bytes, part->bytes, err);
}

int splice_add(struct splice *splice, const char *path, json_t *sidecar, struct error *err)
{
    struct stat info;
    struct part_file part = {path, open(path, O_RDONLY | O_CLOEXEC),
                             .rows =
                                 (uint64_t)json_integer_value(json_object_get(sidecar, "rows"))};
    if (part.fd < 0)
        return error_set(err, "cannot open %s: %m; run that slice again", path);
    part.bytes = fstat(part.fd, &info) == 0 ? info.st_size : -1;
    bool is_whole = json_is_true(json_object_get(sidecar, "closed")) &&
                    json_number_at(sidecar, "bytes") == (double)part.bytes &&
                    (!splice->sidecar || json_equal(json_object_get(sidecar, "bins"),
                                                    json_object_get(splice->sidecar, "bins")));
    int rc = is_whole
                 ? add_part(splice, &part, sidecar, err)
                 : error_set(err, "%s is not as its slice left it; run that slice again", path);
    close(part.fd);
    return rc;
}

int splice_finish(struct splice *splice, const char *name, const char *output_path,
                  struct error *err)
{
    struct output_file *file = &splice->file;
    if (gap_filler_flush(&splice->filler, (struct gap_sink){put_row, splice}, err) < 0)
        return -1;
    if (splice->kind == &output_npy && !npy_set_count(file->fd, file->rows))
        return error_set(err, "cannot write %s: %m", file->path);
    json_object_update_new(splice->sidecar,
                           json_pack("{sI so so sI sI}", "run_ns", (json_int_t)sidecar_run_ns(),
                                     "file", json_text(name), "output", json_text(output_path),
                                     "rows", (json_int_t)file->rows, "bytes",
                                     (json_int_t)file->bytes));
    return file_sync(file->fd) < 0 ? error_set(err, "cannot write %s: %m", file->path) : 0;
}

void splice_free(struct splice *splice)
{
    json_decref(splice->sidecar);
    gap_filler_free(&splice->filler);
}
