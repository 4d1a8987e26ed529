#include "capture/recording/members.h"

#include "base/memory.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

/* libarchive's own gzip filter ignores the checksum, so zlib does that part. */
struct gzip {
    gzFile file;
    uint8_t buffer[1 << 18];
};

static la_ssize_t gzip_read(struct archive *archive, void *user, const void **data)
{
    struct gzip *gzip = user;
    int got = gzread(gzip->file, gzip->buffer, sizeof(gzip->buffer)), status;
    const char *text = gzerror(gzip->file, &status);
    *data = gzip->buffer;
    if (status == Z_OK)
        return got;
    /* zlib's text begins with a file name, which is here only a descriptor. */
    archive_set_error(archive, EIO, "gzip%s", strchrnul(text, ':'));
    return -1;
}

static int gzip_close(struct archive *archive, void *user)
{
    gzclose(((struct gzip *)user)->file);
    free(user);
    return ARCHIVE_OK;
}

static int open_gzip(struct archive *archive, int fd)
{
    struct gzip *gzip = memory_new(1, sizeof(*gzip));
    gzip->file = gzdopen(dup(fd), "rb");
    return archive_read_open(archive, gzip, NULL, gzip_read, gzip_close);
}

static int refuse(struct archive *archive, const struct reader *reader, struct error *err)
{
    const char *text = archive_error_string(archive);
    return error_usage(err, "%s is damaged, cut off or not an archive: %s", reader->name,
                       text ? text : "it ends too early");
}

int members_rewind(struct archive **archive, const struct reader *reader, struct error *err)
{
    archive_read_free(*archive);
    *archive = archive_read_new();
    archive_read_support_format_tar(*archive);
    archive_read_support_format_zip(*archive);
    archive_read_support_filter_xz(*archive);
    /* This reads on past the last member, to where the compression has its checksum. */
    archive_read_set_options(*archive, "tar:read_concatenated_archives");
    if (lseek(reader->fd, 0, SEEK_SET) < 0)
        return error_usage(err, "%s must be a regular file, since an archive is read twice",
                           reader->name);
    bool is_gzip = reader->ahead >= 2 && load_be16(reader->next) == 0x1F8B;
    int rc =
        is_gzip ? open_gzip(*archive, reader->fd) : archive_read_open_fd(*archive, reader->fd, MIB);
    return rc == ARCHIVE_OK ? 0 : refuse(*archive, reader, err);
}

int members_next(struct archive *archive, const struct reader *reader, const char **name,
                 int64_t *bytes, struct error *err)
{
    struct archive_entry *entry;
    int rc;
    while ((rc = archive_read_next_header(archive, &entry)) == ARCHIVE_OK || rc == ARCHIVE_WARN) {
        *name = archive_entry_pathname(entry);
        *bytes = archive_entry_size(entry);
        /* macOS adds a "._" file for each of the others. */
        if (*name && archive_entry_filetype(entry) == AE_IFREG &&
            !text_starts_with(basename(*name), "._"))
            return 1;
    }
    return rc == ARCHIVE_EOF ? 0 : refuse(archive, reader, err);
}
