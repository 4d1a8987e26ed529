#include "snapshot/sigmf_writer.h"

#include "base/memory.h"
#include "snapshot/meta.h"
#include "snapshot/samples.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int sigmf_writer_open(struct sigmf_writer *writer, const struct config *config, struct error *err)
{
    const char *path = config->snapshot.path, *suffix = strstr(basename(path), ".sigmf");
    text_append(writer->pattern, sizeof(writer->pattern), "%.*s.sigmf-data",
                (int)(suffix ? (size_t)(suffix - path) : strlen(path)), path);
    writer->retention = (struct retention){meta_path, meta_matches};

    char folder[PATH_MAX];
    naming_fixed_folder(path, folder);
    mkdir(folder, 0777);
    if (access(folder, W_OK | X_OK) < 0)
        return config_refuse(config, &config->snapshot.path, err, "cannot write into %s: %m",
                             folder);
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
    return close(data->fd) < 0 && rc == 0 ? error_set(err, "cannot write %s: %m", data->path) : rc;
}

/* Creates the data file, under a name whose metadata file does not exist either. */
static int create_data(struct sigmf_writer *writer, struct output_file *data, struct error *err)
{
    while (naming_create(&writer->naming, writer->pattern, false, data, err) == 0) {
        if (naming_publish(&writer->naming, data, err) < 0) {
            close(data->fd);
            naming_discard(&writer->naming, data);
            return -1;
        }
        if (access(meta_path(data->path).text, F_OK) < 0)
            return 0;
        close(data->fd);
        unlink(data->path);
    }
    return -1;
}

int sigmf_writer_add(struct sigmf_writer *writer, const struct dump *dump, char path[PATH_MAX],
                     struct error *err)
{
    const struct segment *segment = &dump->row_desc->segment;
    int64_t first = dump->request->samples.begin;
    struct output_file data = {.first = {segment_time_ns(segment, first), first}};
    if (create_data(writer, &data, err) < 0)
        return -1;

    /* Delete old snapshots before writing, counting the new file at its final size. */
    size_t stride_bytes =
        (size_t)segment->n_signals * format_sample_bits(samples_stored_format(segment->format)) / 8;
    data.bytes = dump_samples(dump) * (off_t)stride_bytes;
    retention_prune(&writer->retention, writer->pattern, dump->row_desc->config->snapshot.keep,
                    &data);
    data.bytes = 0;

    json_t *meta = meta_describe(dump, &data, writer->pattern);
    *path = '\0';
    text_append(path, PATH_MAX, "%s", meta_path(data.path).text);
    int rc = write_data(dump, &data, stride_bytes, err) < 0 ? -1 : sidecar_replace(path, meta, err);
    json_decref(meta);
    if (rc < 0)
        unlink(data.path);
    else
        retention_add(&writer->retention, data.path);
    return rc;
}
