#include "snapshot/album.h"

#include "base/memory.h"
#include "snapshot/meta.h"
#include "snapshot/samples.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int album_open(struct album *album, const struct config *config, struct error *err)
{
    const char *path = config->snapshot.path, *suffix = strstr(basename(path), ".sigmf");
    text_append(album->pattern, sizeof(album->pattern), "%.*s.sigmf-data",
                (int)(suffix ? (size_t)(suffix - path) : strlen(path)), path);
    album->keeper = (struct keeper){meta_path, meta_claims};

    char folder[PATH_MAX];
    naming_fixed_folder(path, folder);
    mkdir(folder, 0777);
    if (access(folder, W_OK | X_OK) < 0)
        return config_refuse(config, &config->snapshot.path, err, "cannot write into %s: %m",
                             folder);
    return 0;
}

void album_close(struct album *album)
{
    keeper_free(&album->keeper);
}

static int write_data(const struct take *take, struct output_file *data, size_t instant_bytes,
                      struct error *err)
{
    size_t piece = MIB / (instant_bytes + 1) + 1;
    uint8_t *buffer = memory_new(piece, instant_bytes);
    int rc = 0;
    for (int64_t first = 0; first < take_samples(take) && rc == 0; first += (int64_t)piece) {
        size_t count = MIN(piece, (size_t)(take_samples(take) - first));
        samples_store(take, first, count, buffer);
        rc = output_append(data, buffer, instant_bytes, count, err) == count ? 0 : -1;
    }
    free(buffer);
    return close(data->fd) < 0 && rc == 0 ? error_set(err, "cannot write %s: %m", data->path) : rc;
}

/* Both names must be free. */
static int create_data(struct album *album, struct output_file *data, struct error *err)
{
    while (naming_create(&album->naming, album->pattern, false, data, err) == 0) {
        if (naming_publish(&album->naming, data, err) < 0) {
            close(data->fd);
            naming_withdraw(&album->naming, data);
            return -1;
        }
        if (access(meta_path(data->path).text, F_OK) < 0)
            return 0;
        close(data->fd);
        unlink(data->path);
    }
    return -1;
}

int album_add(struct album *album, const struct take *take, char path[PATH_MAX], struct error *err)
{
    const struct segment *segment = &take->series->segment;
    int64_t first = take->request->samples.begin;
    struct output_file data = {.first = {segment_time_ns(segment, first), first}};
    if (create_data(album, &data, err) < 0)
        return -1;

    /* Room is made first, as if the file were whole. */
    size_t instant_bytes =
        (size_t)segment->n_signals * format_sample_bits(samples_stored_format(segment->format)) / 8;
    data.bytes = take_samples(take) * (off_t)instant_bytes;
    keeper_prune(&album->keeper, album->pattern, take->series->config->snapshot.keep, &data);
    data.bytes = 0;

    json_t *meta = meta_describe(take, &data, album->pattern);
    *path = '\0';
    text_append(path, PATH_MAX, "%s", meta_path(data.path).text);
    int rc =
        write_data(take, &data, instant_bytes, err) < 0 ? -1 : sidecar_replace(path, meta, err);
    json_decref(meta);
    if (rc < 0)
        unlink(data.path);
    else
        keeper_add(&album->keeper, data.path);
    return rc;
}
