#include "snapshot/sigmf_writer.h"

#include "base/file_use.h"
#include "base/memory.h"
#include "output/json_file.h"
#include "snapshot/meta.h"
#include "snapshot/samples.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_metadata(const char *data_path)
{
    return sigmf_meta_size(data_path) >= 0;
}

int sigmf_writer_open(struct sigmf_writer *writer, const struct config *config, struct error *err)
{
    const char *path = config->snapshot.path, *suffix = strstr(basename(path), ".sigmf");
    text_append(writer->pattern, sizeof(writer->pattern), "%.*s" SIGMF_SUFFIX,
                (int)(suffix ? (size_t)(suffix - path) : strlen(path)), path);
    writer->retention = (struct retention){sigmf_meta_path, sigmf_meta_matches};

    writer->naming.is_metadata_taken = has_metadata;

    char folder[PATH_MAX], names[PATH_MAX];
    pattern_fixed_folder(path, folder);
    mkdir(folder, 0777);
    if (access(folder, W_OK | X_OK) < 0) {
        error_describe(err, false, "cannot write into %s: %m", folder);
        return config_prefix_error(config, &config->snapshot.path, err);
    }
    /* A snapshot that a kill cut short can be large, and `keep` does not see it. */
    pattern_glob(writer->pattern, names);
    temp_file_remove_stale(names);
    return 0;
}

void sigmf_writer_close(struct sigmf_writer *writer)
{
    retention_free(&writer->retention);
}

static int write_data(const struct dump *dump, struct output_file *data, size_t stride_bytes,
                      struct error *err)
{
    size_t step_samples = MIB / (stride_bytes + 1) + 1;
    uint8_t *buffer = memory_new(step_samples, stride_bytes);
    int rc = 0;
    for (int64_t first = 0; first < dump_samples(dump) && rc == 0; first += (int64_t)step_samples) {
        size_t count = MIN(step_samples, (size_t)(dump_samples(dump) - first));
        samples_store(dump, first, count, buffer);
        rc = output_append(data, buffer, stride_bytes, count, err) == count ? 0 : -1;
    }
    free(buffer);
    if (rc == 0 && file_sync(data->fd) < 0)
        rc = error_set(err, "cannot write %s: %m", data->path);
    return rc;
}

/* Names the metadata first, so that the samples never have their name without it. Fails with
 * EEXIST if another process has taken either name. */
static int publish(struct sigmf_writer *writer, const struct dump *dump,
                   const struct output_file *data, struct error *err)
{
    struct sidecar_path path = sigmf_meta_path(data->path);
    json_t *meta = meta_describe(dump, data, writer->pattern);
    int rc = json_file_write(path.text, meta, JSON_FILE_SYNC | JSON_FILE_EXCLUSIVE, err);
    int cause = errno;
    json_decref(meta);
    if (rc == 0 && temp_file_publish(&writer->naming.temp_file, data->path, TEMP_FILE_KEEP) < 0) {
        cause = errno;
        rc = error_set(err, "cannot create %s: %m", data->path);
        unlink(path.text);
    }
    errno = cause;
    return rc;
}

int sigmf_writer_add(struct sigmf_writer *writer, const struct dump *dump, char path[PATH_MAX],
                     struct error *err)
{
    const struct segment *segment = &dump->row_desc->segment;
    int64_t first = dump->request->samples.begin;
    struct output_file data = {.first = {segment_time_ns(segment, first), first}};
    if (naming_create(&writer->naming, writer->pattern, false, &data, err) < 0)
        return -1;

    /* Delete old snapshots before writing, counting the new file at its final size. */
    size_t stride_bytes =
        (size_t)segment->n_signals * format_sample_bits(samples_stored_format(segment->format)) / 8;
    data.bytes = dump_samples(dump) * (off_t)stride_bytes;
    retention_prune(&writer->retention, writer->pattern, dump->row_desc->config->snapshot.keep,
                    &data, 0);
    data.bytes = 0;

    int rc = write_data(dump, &data, stride_bytes, err);
    while (rc == 0 && publish(writer, dump, &data, err) < 0) {
        if (errno == EEXIST)
            naming_advance(&writer->naming, data.path);
        else
            rc = -1;
    }
    close(data.fd);
    if (rc < 0) {
        naming_discard(&writer->naming, &data);
        return -1;
    }
    retention_add(&writer->retention, data.path);
    *path = '\0';
    text_append(path, PATH_MAX, "%s", sigmf_meta_path(data.path).text);
    return 0;
}
