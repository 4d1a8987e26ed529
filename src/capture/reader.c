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

enum {
    /* Small enough that the threads end together, and large enough to make the call cheap. */
    MIN_PART_BYTES = 128 << 10
};

void reader_adopt(struct reader *reader, int fd, const char *name)
{
    *reader = (struct reader){fd, name};
    if (fd >= 0)
        reader->next = reader->buffer = memory_new(2, READER_LOOKAHEAD);
}

int reader_open(struct reader *reader, const char *name, struct error *err)
{
    bool is_stdin = strcmp(name, "-") == 0;
    reader_adopt(reader, is_stdin ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_CLOEXEC),
                 is_stdin ? "standard input" : name);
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
    read_pool_close(reader->pool);
    free(reader->buffer);
    reread_free(&reader->reread);
    *reader = (struct reader){.fd = -1};
}

void reader_rewind(struct reader *reader)
{
    reread_begin(&reader->reread, reader->next, reader->ahead);
    reader->ahead = 0;
}

static ssize_t read_fd(struct reader *reader, void *buffer, size_t bytes)
{
    /* What was cut off at the end has been skipped, so a file that grows cannot be read on. */
    if (reader->is_regular && reader->at_end)
        return 0;
    if (reader->reread.bytes)
        block_writer_backdate(reader->block_writer, reread_next_arrival_ns(&reader->reread));
    if (reread_next_arrival_ns(&reader->reread))
        return (ssize_t)reread_take(&reader->reread, buffer, bytes);
    while (reader->block_writer && !reader->is_regular &&
           !block_writer_poll(reader->block_writer, reader->fd))
        if (atomic_load(&reader->block_writer->stop_ns))
            return 0;
    ssize_t got;
    do
        got = read(reader->fd, buffer, bytes);
    while (got < 0 && file_should_retry(reader->fd, POLLIN));
    reader->at_end = got == 0 && bytes;
    if (got > 0 && reader->reread.is_noting)
        reread_note(&reader->reread, (size_t)got, clock_monotonic_ns());
    return got;
}

static size_t part_size(const struct bulk_read *bulk, unsigned part)
{
    return MIN(bulk->part_bytes, bulk->bytes - part * bulk->part_bytes);
}

/* A part that fails is merely short. The plain read that follows then meets the error. */
static void read_part(void *user, unsigned part)
{
    struct reader *reader = user;
    struct bulk_read *bulk = &reader->bulk;
    size_t at = part * bulk->part_bytes;
    ssize_t got =
        pread(reader->fd, bulk->target + at, part_size(bulk, part), bulk->position + (off_t)at);
    bulk->got[part] = (size_t)MAX(got, 0);
}

void reader_begin_bulk(struct reader *reader, uint8_t *space, size_t bytes)
{
    struct bulk_read *bulk = &reader->bulk;
    reader->next = memmove(space, reader->next, reader->ahead);
    bulk->target = space + reader->ahead;
    bulk->position = lseek(reader->fd, 0, SEEK_CUR);
    bulk->bytes = MIN(bytes - reader->ahead, (size_t)MAX(reader->size - bulk->position, 0));
    bulk->part_bytes = round_up(bulk->bytes / MAX_READ_PARTS + 1, MIN_PART_BYTES);
    bulk->n_parts = (unsigned)((bulk->bytes + bulk->part_bytes - 1) / bulk->part_bytes);
    bulk->n_awaited = 0;
    bool is_behind = reader->block_writer && ring_fill(reader->block_writer->ring) < 0.75;
    read_pool_begin(reader->pool, (struct read_task){read_part, reader, bulk->n_parts},
                    reader->always_shares || is_behind);
}

/* Adds the next part to the lookahead. Returns false if none is left. */
static bool await_part(struct reader *reader)
{
    struct bulk_read *bulk = &reader->bulk;
    if (bulk->n_awaited == bulk->n_parts)
        return false;
    unsigned part = bulk->n_awaited++;
    read_pool_await(reader->pool, part);
    reader->ahead += bulk->got[part];
    /* What follows a short part would leave a hole. */
    while (bulk->got[part] < part_size(bulk, part) && bulk->n_awaited < bulk->n_parts)
        read_pool_await(reader->pool, bulk->n_awaited++);
    if (bulk->n_awaited == bulk->n_parts)
        lseek(reader->fd, bulk->position + (off_t)(part * bulk->part_bytes + bulk->got[part]),
              SEEK_SET);
    return true;
}

size_t reader_bulk_left(const struct reader *reader)
{
    const struct bulk_read *bulk = &reader->bulk;
    return reader->ahead +
           (bulk->n_awaited < bulk->n_parts ? bulk->bytes - bulk->n_awaited * bulk->part_bytes : 0);
}

void reader_end_bulk(struct reader *reader)
{
    while (await_part(reader))
        continue;
}

ssize_t reader_read(struct reader *reader, void *buffer, size_t bytes)
{
    if (reader->pool && !reader->ahead && bytes > MIN_PART_BYTES) {
        reader_begin_bulk(reader, buffer, bytes);
        reader_end_bulk(reader);
        size_t got = reader->ahead;
        reader_skip(reader, got);
        if (got)
            return (ssize_t)got;
    }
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
        if (await_part(reader))
            continue;
        /* Bytes in the space of a bulk read are moved too. */
        if ((uintptr_t)reader->next - (uintptr_t)reader->buffer > READER_LOOKAHEAD / 2)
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

bool reader_has_paused(const struct reader *reader)
{
    return !reader->is_regular && (reread_next_arrival_ns(&reader->reread) ||
                                   poll(&(struct pollfd){reader->fd, POLLIN}, 1, 0) == 0);
}

bool reader_starts_with(struct reader *reader, const char *magic)
{
    return reader_peek(reader, strlen(magic)) && memcmp(reader->next, magic, strlen(magic)) == 0;
}

/* A copy is a third slower if its target lies just past its source within a page, because the
 * processor then takes loads to depend on earlier stores. Half a page is the furthest from that. */
size_t reader_padding(const struct reader *reader, const uint8_t *space, size_t bytes)
{
    const size_t page = 4 * KIB;
    return reader->pool && bytes > MIN_PART_BYTES
               ? ((size_t)reader->offset + page / 2 - (uintptr_t)space) % page
               : 0;
}
