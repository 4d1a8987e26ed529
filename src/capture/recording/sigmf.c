/* Finds a SigMF recording's two files, from the name of either or inside an archive. */
#include "capture/recording/kinds.h"

#include "base/log.h"
#include "base/memory.h"

#include <archive.h>
#include <archive_entry.h>
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char meta_suffix[] = ".sigmf-meta", data_suffix[] = ".sigmf-data";

static bool is_archive(const char *path)
{
    return text_ends_with(path, ".sigmf") || text_ends_with(path, ".sigmf.gz") ||
           text_ends_with(path, ".sigmf.xz") || text_ends_with(path, ".sigmf.zip");
}

bool sigmf_is_named(const char *path)
{
    return is_archive(path) || text_ends_with(path, meta_suffix) ||
           text_ends_with(path, data_suffix);
}

/* Builds the name of the pair's other file by swapping "meta" and "data", keeping the letter
 * case. */
static void paired_path(const char *path, char paired[PATH_MAX])
{
    snprintf(paired, PATH_MAX, "%s", path);
    const char *word = text_ends_with(path, meta_suffix) ? "data" : "meta";
    for (char *at = paired + strlen(paired) - 4; *at; at++, word++)
        *at = (char)(isupper((unsigned char)*at) ? toupper(*word) : *word);
}

/* Reads and parses the metadata, from the current archive member or else from `reader`, and stores
 * the name of the data file in `data_path`. */
static int read_metadata(struct recording *recording, struct reader *reader, const char *name,
                         const struct config *config, char data_path[PATH_MAX],
                         uint64_t *trailing_bytes, struct error *err)
{
    char *text = memory_new(SIGMF_MAX_BYTES + 1, 1);
    size_t bytes = 0;
    ssize_t got;
    while (bytes <= SIGMF_MAX_BYTES && (got = recording_read(recording, reader, text + bytes,
                                                             SIGMF_MAX_BYTES + 1 - bytes, err)) > 0)
        bytes += (size_t)got;
    struct sigmf_extras extras = {0};
    int rc = got < 0                   ? -1
             : bytes > SIGMF_MAX_BYTES ? error_usage(err, "metadata of over 64 MiB")
                                       : sigmf_parse(recording, &extras, text, bytes, config, err);
    free(text);
    if (rc < 0) {
        error_prefix(err, "%s", name);
        return -1;
    }
    paired_path(name, data_path);
    if (*extras.dataset) {
        *basename(data_path) = '\0';
        text_append(data_path, PATH_MAX, "%s", extras.dataset);
    }
    *trailing_bytes = extras.trailing_bytes;
    return 0;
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
                     const struct config *config, struct error *err)
{
    char meta_path[PATH_MAX], data_path[PATH_MAX];
    uint64_t trailing_bytes;
    snprintf(meta_path, sizeof(meta_path), "%s", reader->name);
    if (text_ends_with(reader->name, data_suffix))
        paired_path(reader->name, meta_path);
    if (access(meta_path, F_OK) < 0 && !protocol_needed_context(config)) {
        log_warning("there is no %s, so the samples are read as the config describes them",
                    meta_path);
        return 0;
    }

    reader_close(reader);
    if (reader_open(reader, meta_path, err) < 0 ||
        read_metadata(recording, reader, meta_path, config, data_path, &trailing_bytes, err) < 0)
        return -1;
    reader_close(reader);
    recording->data_path = memory_copy_text(data_path);
    if (reader_open(reader, recording->data_path, err) < 0)
        return -1;
    return drop_trailer(recording, reader->size, trailing_bytes, err);
}

static int rewind_archive(struct recording *recording, const struct reader *reader,
                          struct error *err)
{
    archive_read_free(recording->archive);
    struct archive *archive = recording->archive = archive_read_new();
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_xz(archive);
    if (lseek(reader->fd, 0, SEEK_SET) < 0)
        return error_usage(err, "%s must be a regular file, since an archive is read twice",
                           reader->name);
    if (archive_read_open_fd(archive, reader->fd, MIB) != ARCHIVE_OK)
        return error_usage(err, "%s is not a readable archive: %s", reader->name,
                           archive_error_string(archive));
    return 0;
}

/* Returns the next regular file's name, or NULL. Skips the "._" files that macOS adds. */
static const char *next_member(struct archive *archive, struct archive_entry **entry)
{
    for (int rc;
         (rc = archive_read_next_header(archive, entry)) == ARCHIVE_OK || rc == ARCHIVE_WARN;) {
        const char *name = archive_entry_pathname(*entry);
        if (name && archive_entry_filetype(*entry) == AE_IFREG &&
            !text_starts_with(basename(name), "._"))
            return name;
    }
    return NULL;
}

/* Reads the archive twice, because the metadata may come after the samples. Nothing is unpacked to
 * disk. */
static int open_archive(struct recording *recording, struct reader *reader,
                        const struct config *config, struct error *err)
{
    char data_path[PATH_MAX] = "";
    uint64_t trailing_bytes = 0;
    struct archive_entry *entry;
    if (rewind_archive(recording, reader, err) < 0)
        return -1;
    for (const char *name; (name = next_member(recording->archive, &entry));) {
        if (!text_ends_with(name, meta_suffix) || strlen(name) >= PATH_MAX)
            continue;
        if (*data_path)
            return error_usage(err, "%s holds several recordings; unpack it and name one",
                               reader->name);
        if (read_metadata(recording, reader, name, config, data_path, &trailing_bytes, err) < 0)
            return -1;
    }
    if (!*data_path)
        return error_usage(err, "%s holds no %s file, or is cut off before it", reader->name,
                           meta_suffix);

    if (rewind_archive(recording, reader, err) < 0)
        return -1;
    for (const char *name; (name = next_member(recording->archive, &entry));)
        if (strcmp(name, data_path) == 0)
            return drop_trailer(recording, archive_entry_size(entry), trailing_bytes, err);
    return error_usage(err, "%s holds no %.200s", reader->name, data_path);
}

int sigmf_open(struct recording *recording, struct reader *reader, const struct config *config,
               struct error *err)
{
    recording->kind = "sigmf";
    return (is_archive(reader->name) ? open_archive : open_pair)(recording, reader, config, err);
}
