#include "capture/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int reader_open(struct reader *reader, const char *name, struct error *err)
{
    bool is_stdin = strcmp(name, "-") == 0;
    *reader = (struct reader){
        .fd = is_stdin ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_CLOEXEC),
        .name = is_stdin ? "standard input" : name,
    };
    struct stat info;
    if (reader->fd < 0 || fstat(reader->fd, &info) < 0)
        return error_usage(err, "cannot open %s: %m", reader->name);
    if (isatty(reader->fd))
        return error_usage(err, "%s is a terminal; pipe samples or a capture into it",
                           reader->name);
    reader->is_regular = S_ISREG(info.st_mode);
    if (reader->is_regular)
        posix_fadvise(reader->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    else
        fcntl(reader->fd, F_SETPIPE_SZ, (int)MIB);

    ssize_t got = 1;
    while (got > 0 && reader->head_bytes < sizeof(reader->head)) {
        got = read(reader->fd, reader->head + reader->head_bytes,
                   sizeof(reader->head) - reader->head_bytes);
        if (got < 0)
            return error_usage(err, "cannot read %s: %m", reader->name);
        reader->head_bytes += (size_t)got;
    }
    return reader->head_bytes ? 0 : error_set(err, "%s is empty", reader->name);
}

void reader_close(struct reader *reader)
{
    if (reader->fd >= 0)
        close(reader->fd);
    reader->fd = -1;
}

ssize_t reader_read(struct reader *reader, void *buffer, size_t bytes)
{
    if (reader->head_read < reader->head_bytes) {
        bytes = MIN(bytes, reader->head_bytes - reader->head_read);
        memcpy(buffer, reader->head + reader->head_read, bytes);
        reader->head_read += bytes;
        return (ssize_t)bytes;
    }
    while (reader->intake && !reader->is_regular && !intake_idle(reader->intake, reader->fd))
        if (atomic_load(&reader->intake->stop_ns))
            return 0;
    ssize_t got;
    do
        got = read(reader->fd, buffer, bytes);
    while (got < 0 && errno == EINTR);
    reader->at_end = got == 0;
    return got;
}

bool reader_starts_with(const struct reader *reader, const char *magic)
{
    return reader->head_bytes >= strlen(magic) && memcmp(reader->head, magic, strlen(magic)) == 0;
}
