/* pipe.c: the "-" output. It writes one .npy header, with a row count of 0, and then rows to
 * standard output. */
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
    size_t header_bytes; /* 0 until the header is written */
};

static int pipe_open(void **priv, const struct output_config *output, struct error *err)
{
    if (isatty(STDOUT_FILENO))
        return error_usage(err, "the output - writes binary rows, and standard output is a "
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

static int pipe_begin(struct output_file *file, struct error *err)
{
    struct pipe *pipe = file->priv;
    char header[NPY_HEADER_BYTES];
    size_t bytes = npy_make_header(&file->row_desc->layout, 0, header);
    if (!pipe->header_bytes) {
        atomic_store(&has_written_header, true);
        memcpy(pipe->header, header, pipe->header_bytes = bytes);
        return put(file, header, bytes, 1, err) == 1 ? 0 : -1;
    }
    if (bytes == pipe->header_bytes && memcmp(header, pipe->header, bytes) == 0)
        return 0;
    return error_set(err,
                     "the rows on standard output cannot change their shape, as they would since "
                     "%s; fix the signals with input.signals, or use shm: or .npy",
                     file->row_desc->segment.reason);
}

static int pipe_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                      struct error *err)
{
    size_t written = put(file, rows, file->row_desc->layout.bytes, n_rows, err);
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
