#include "capture/reader.h"

#include "base/clock.h"
#include "base/file_use.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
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

    reader->size = info.st_size;
    reader->next = reader->buffer = memory_new(2, READER_LOOKAHEAD);
    bool has_bytes = reader_peek(reader, 1);
    reader->opened_ns = clock_utc_ns();
    if (has_bytes)
        return 0;
    errno = reader->failure;
    return errno ? error_usage(err, "cannot read %s: %m", reader->name)
                 : error_set(err, "%s is empty", reader->name);
}

void reader_close(struct reader *reader)
{
    if (reader->fd >= 0)
        close(reader->fd);
    free(reader->buffer);
    *reader = (struct reader){.fd = -1};
}

static ssize_t read_fd(struct reader *reader, void *buffer, size_t bytes)
{
    while (reader->block_writer && !reader->is_regular &&
           !block_writer_poll(reader->block_writer, reader->fd))
        if (atomic_load(&reader->block_writer->stop_ns))
            return 0;
    ssize_t got;
    do
        got = read(reader->fd, buffer, bytes);
    while (got < 0 && file_should_retry(reader->fd, POLLIN));
    reader->at_end = got == 0;
    return got;
}

ssize_t reader_read(struct reader *reader, void *buffer, size_t bytes)
{
    if (!reader->ahead) {
        ssize_t got = read_fd(reader, buffer, bytes);
        reader->offset += MAX(got, 0);
        return got;
    }
    bytes = MIN(bytes, reader->ahead);
    memcpy(buffer, reader->next, bytes);
    reader_skip(reader, bytes);
    return (ssize_t)bytes;
}

bool reader_peek(struct reader *reader, size_t bytes)
{
    while (reader->ahead < bytes && bytes <= READER_LOOKAHEAD) {
        if (reader->next - reader->buffer > READER_LOOKAHEAD / 2)
            reader->next = memmove(reader->buffer, reader->next, reader->ahead);
        size_t end = (size_t)(reader->next - reader->buffer) + reader->ahead;
        ssize_t got = read_fd(reader, reader->buffer + end, READER_LOOKAHEAD / 4);
        reader->failure = got < 0 ? errno : reader->failure;
        if (got <= 0)
            break;
        reader->ahead += (size_t)got;
    }
    return reader->ahead >= bytes;
}

void reader_skip(struct reader *reader, size_t bytes)
{
    reader->next += bytes;
    reader->ahead -= bytes;
    reader->offset += (off_t)bytes;
}

void reader_seek(struct reader *reader, off_t bytes)
{
    size_t seen = MIN((size_t)bytes, reader->ahead);
    reader_skip(reader, seen);
    lseek(reader->fd, bytes - (off_t)seen, SEEK_CUR);
    reader->offset += bytes - (off_t)seen;
}

bool reader_starts_with(struct reader *reader, const char *magic)
{
    return reader_peek(reader, strlen(magic)) && memcmp(reader->next, magic, strlen(magic)) == 0;
}
