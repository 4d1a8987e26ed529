/* Finds a SigMF recording's two files, from the name of either or inside an archive. */
#include "capture/recording/sigmf.h"

#include "base/log.h"
#include "base/memory.h"
#include "capture/recording/kinds.h"
#include "capture/recording/members.h"

#include <ctype.h>
#include <unistd.h>

static bool is_archive(const char *path)
{
    return text_ends_with(path, ".sigmf") || text_ends_with(path, ".sigmf.gz") ||
           text_ends_with(path, ".sigmf.xz") || text_ends_with(path, ".sigmf.zip");
}

bool sigmf_recognises(struct reader *reader)
{
    return is_archive(reader->name) || text_ends_with(reader->name, SIGMF_META) ||
           text_ends_with(reader->name, SIGMF_DATA);
}

/* Builds the name of the pair's other file by swapping "meta" and "data", keeping the letter
 * case. */
static void swap_ending(const char *path, char paired[PATH_MAX])
{
    snprintf(paired, PATH_MAX, "%s", path);
    const char *word = text_ends_with(path, SIGMF_META) ? "data" : "meta";
    for (char *at = paired + strlen(paired) - 4; *at; at++, word++)
        *at = (char)(isupper((unsigned char)*at) ? toupper(*word) : *word);
}

/* Some scripts add the metadata's ending to the whole name of the data file. */
static void find_partner(const char *path, char partner[PATH_MAX])
{
    char doubled[PATH_MAX] = "";
    if (text_ends_with(path, SIGMF_DATA))
        text_append(doubled, sizeof(doubled), "%s" SIGMF_META, path);
    else if (text_ends_with(path, SIGMF_DATA SIGMF_META))
        text_append(doubled, sizeof(doubled), "%.*s", (int)(strlen(path) - strlen(SIGMF_META)),
                    path);
    swap_ending(path, partner);
    if (access(partner, F_OK) < 0 && access(doubled, F_OK) == 0)
        memcpy(partner, doubled, sizeof(doubled));
}

static int drop_trailer(struct recording *recording, int64_t size, uint64_t trailing_bytes,
                        struct error *err)
{
    struct piece *last = &recording->pieces[recording->n_pieces - 1];
    long double left = size - (long double)trailing_bytes - last->skip_bytes;
    for (const struct piece *piece = recording->pieces; piece < last; piece++)
        left -= (long double)piece->skip_bytes + piece->bytes;
    if (trailing_bytes && left < 0)
        return error_usage(err,
                           "the SigMF dataset is shorter than its headers and core:trailing_bytes");
    last->bytes = trailing_bytes ? (uint64_t)left : last->bytes;
    return 0;
}

static int open_pair(struct recording *recording, struct reader *reader,
                     const struct config *config, struct sigmf_dataset *dataset, struct error *err)
{
    char meta_path[PATH_MAX];
    bool names_data = text_ends_with(reader->name, SIGMF_DATA);
    snprintf(names_data ? dataset->path : meta_path, PATH_MAX, "%s", reader->name);
    find_partner(reader->name, names_data ? meta_path : dataset->path);
    if (access(meta_path, F_OK) < 0 && !protocol_needed_context(config)) {
        log_warning("there is no %s, so the samples are read as the config describes them",
                    meta_path);
        return recording_refuse_foreign(reader, err);
    }

    reader_close(reader);
    if (reader_open(reader, meta_path, err) < 0)
        return -1;
    if (sigmf_read_metadata(recording, reader, config, dataset, err) < 0) {
        error_prefix(err, "%s", meta_path);
        return -1;
    }
    reader_close(reader);
    recording->data_path = memory_copy_text(dataset->path);
    if (reader_open(reader, recording->data_path, err) < 0)
        return -1;
    const char *foreign = recording->pieces->skip_bytes ? NULL : foreign_describe(reader);
    if (foreign)
        return error_usage(err, "%s is %s", reader->name, foreign);
    return drop_trailer(recording, reader->size, dataset->trailing_bytes, err);
}

static int read_archived_metadata(struct recording *recording, struct reader *reader,
                                  const struct config *config, struct sigmf_dataset *dataset,
                                  struct error *err)
{
    const char *name;
    int64_t bytes;
    int rc = members_rewind(&recording->archive, reader, err);
    while (rc >= 0 && (rc = members_next(recording->archive, reader, &name, &bytes, err)) > 0) {
        if (!text_ends_with(name, SIGMF_META) || strlen(name) >= PATH_MAX)
            continue;
        if (*dataset->path)
            return error_usage(err, "%s holds several recordings; unpack it and name one",
                               reader->name);
        swap_ending(name, dataset->path);
        rc = sigmf_read_metadata(recording, reader, config, dataset, err);
        if (rc < 0)
            error_prefix(err, "%s", name);
    }
    if (rc == 0 && !*dataset->path)
        return error_usage(err, "%s holds no " SIGMF_META " file", reader->name);
    return rc;
}

/* Reads the archive twice, because the metadata may come after the samples. */
static int open_archive(struct recording *recording, struct reader *reader,
                        const struct config *config, struct sigmf_dataset *dataset,
                        struct error *err)
{
    const char *name;
    int64_t bytes;
    int rc = read_archived_metadata(recording, reader, config, dataset, err);
    if (rc < 0 || members_rewind(&recording->archive, reader, err) < 0)
        return -1;
    while ((rc = members_next(recording->archive, reader, &name, &bytes, err)) > 0)
        if (strcmp(name, dataset->path) == 0)
            return drop_trailer(recording, bytes, dataset->trailing_bytes, err);
    return rc < 0 ? -1 : error_usage(err, "%s holds no %.200s", reader->name, dataset->path);
}

int sigmf_open(struct recording *recording, struct reader *reader, const struct config *config,
               struct error *err)
{
    struct sigmf_dataset dataset = {""};
    int rc = (is_archive(reader->name) ? open_archive : open_pair)(recording, reader, config,
                                                                   &dataset, err);
    recording->checksum = dataset.checksum;
    return rc;
}
