/* pipe.c: the "-" output. It writes one .npy header, with a row count of 0, and then rows to
 * standard output. Samples go out bare, with no header. */
#include "base/memory.h"
#include "output/npy_header.h"
#include "output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* This is global because standard output gets only one header, however often reloads remove and add
 * this output. */
static atomic_bool has_written_header;

struct pipe {
    struct output_file out;
    char header[NPY_HEADER_BYTES];
    size_t header_bytes; /* 0 until it has begun. That of samples is not written. */
    int64_t next_sample;
};

static int pipe_open(void **priv, const struct output_config *output, struct error *err)
{
    if (isatty(STDOUT_FILENO))
        return error_usage(err, "the output - writes binary data, and standard output is a "
                                "terminal; pipe it into a program");
    if (atomic_load(&has_written_header))
        return error_usage(err,
                           "standard output has had its header, so adding - again needs a restart");
    struct pipe *pipe = memory_new(1, sizeof(*pipe));
    pipe->out = (struct output_file){.path = "standard output", .fd = STDOUT_FILENO};
    pipe->out.bytes = lseek(STDOUT_FILENO, 0, SEEK_END);
    *priv = pipe;
    return 0;
}

/* A reader cannot find the next row after a partial one, so a failed write is never retried. */
static size_t put(struct output_file *file, const void *records, size_t bytes, size_t count,
                  struct error *err)
{
    struct pipe *pipe = file->priv;
    size_t written = output_append(&pipe->out, records, bytes, count, err);
    if (written < count)
        file->failure = errno == EPIPE ? FAILURE_READER_CLOSED : FAILURE_FATAL;
    return written;
}

/* Returns what must stay the same for as long as the pipe is open. */
static size_t make_header(const struct row_desc *row_desc, char header[NPY_HEADER_BYTES])
{
    const struct row_layout *layout = &row_desc->layout;
    if (layout->packing == PACKING_ROWS)
        return npy_make_header(layout, 0, header);
    return (size_t)snprintf(header, NPY_HEADER_BYTES, "%u %s %La", layout->n_signals,
                            format_label(layout->iq_format).text, row_desc->segment.rate_hz);
}

static int pipe_begin(struct output_file *file, struct error *err)
{
    struct pipe *pipe = file->priv;
    char header[NPY_HEADER_BYTES];
    size_t bytes = make_header(file->row_desc, header);
    bool is_bare = file->row_desc->layout.packing != PACKING_ROWS;
    pipe->next_sample = file->first.sample;
    if (!pipe->header_bytes) {
        atomic_store(&has_written_header, true);
        memcpy(pipe->header, header, pipe->header_bytes = bytes);
        return is_bare || put(file, header, bytes, 1, err) == 1 ? 0 : -1;
    }
    if (bytes == pipe->header_bytes && memcmp(header, pipe->header, bytes) == 0)
        return 0;
    return error_set(
        err,
        is_bare ? "the samples on standard output cannot change their rate, format or "
                  "signals, as they would since %s; use .sigmf-data"
                : "the rows on standard output cannot change their shape, as they would since "
                  "%s; fix the signals with input.signals, or use shm: or .npy",
        file->row_desc->segment.reason);
}

/* A reader has only the count of samples to tell the time by, so silence stands for dropped ones.
 */
static int put_silence(struct output_file *file, int64_t n_rows, struct error *err)
{
    const struct row_layout *layout = &file->row_desc->layout;
    struct format format = layout->iq_format;
    uint8_t silence[64 * KIB] = {0};
    size_t width = format.bits / 8;
    for (size_t at = format.big_endian ? 0 : width - 1;
         at < sizeof(silence) && format.kind == NUMBER_UNSIGNED; at += width)
        silence[at] = 0x80;
    for (size_t left = (size_t)n_rows, count; left; left -= count) {
        count = MIN(left, sizeof(silence) / layout->bytes);
        if (put(file, silence, layout->bytes, count, err) < count)
            return -1;
    }
    return 0;
}

static int pipe_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                      struct error *err)
{
    struct pipe *pipe = file->priv;
    int64_t first = file->chunk->first_sample + (int64_t)file->chunk_row;
    if (file->row_desc->layout.packing != PACKING_ROWS && first > pipe->next_sample &&
        put_silence(file, first - pipe->next_sample, err) < 0)
        return -1;
    size_t written = put(file, rows, file->row_desc->layout.bytes, n_rows, err);
    pipe->next_sample = first + (int64_t)written;
    file->rows += written;
    return written == n_rows ? 0 : -1;
}

/* The reader must see the end even if the run goes on. The descriptor stays taken, so that no file
 * gets its number. */
static void pipe_close(void *priv)
{
    struct pipe *pipe = priv;
    int null = pipe->header_bytes ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    if (null >= 0) {
        dup2(null, STDOUT_FILENO);
        close(null);
    }
    free(pipe);
}

const struct output_ops output_pipe = {
    .name = "-",
    .open = pipe_open,
    .close = pipe_close,
    .begin = pipe_begin,
    .write = pipe_write,
};
