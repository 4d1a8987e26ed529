/* reader.h: reads a file or a pipe, with a lookahead buffer for peeking at bytes before they are
 * consumed. */
#pragma once

#include "capture/block_writer.h"

#include <sys/types.h>

enum {
    READER_LOOKAHEAD = 1 << 20
};

struct reader {
    int fd;
    const char *name;
    bool is_regular;
    int64_t opened_ns; /* UTC at which the first byte had arrived */
    off_t size;        /* of a regular file */
    bool at_end;
    off_t offset; /* of the next byte to be read */
    int failure;  /* errno of a read that failed in reader_peek */
    uint8_t *buffer;
    const uint8_t *next; /* the bytes peeked at but not yet consumed */
    size_t ahead;        /* the number of those bytes */
    /* If set, a wait for input keeps publishing this writer's packets, and a stop request ends the
     * wait as if the input had ended. */
    struct block_writer *block_writer;
};

/* Opens a file, or standard input for "-". Call reader_close afterwards, even on failure. */
int reader_open(struct reader *reader, const char *name, struct error *err);
void reader_close(struct reader *reader);
/* Behaves like read(2). */
ssize_t reader_read(struct reader *reader, void *buffer, size_t bytes);
/* Reads ahead until `bytes` are available at `next`, and returns whether they are. May change
 * `next`. Reads nothing if `bytes` exceeds READER_LOOKAHEAD. */
bool reader_peek(struct reader *reader, size_t bytes);
/* Consumes bytes that have been peeked at. */
void reader_skip(struct reader *reader, size_t bytes);
/* Skips forward by `bytes`, peeked at or not. Regular files only. */
void reader_seek(struct reader *reader, off_t bytes);
bool reader_starts_with(struct reader *reader, const char *magic);
