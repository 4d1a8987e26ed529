/* reader.h: the bytes of a file or a pipe, with a look ahead before they are read. */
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
    off_t size; /* of a regular file */
    bool at_end;
    off_t offset; /* of the next byte to be read */
    int failure;  /* errno of a look ahead */
    uint8_t *buffer;
    const uint8_t *next; /* the bytes seen but not yet read, */
    size_t ahead;        /* and how many */
    /* While set, a wait for input keeps publishing, and a stop ends the input. */
    struct block_writer *block_writer;
};

/* "-" is standard input. reader_close follows whether or not this succeeds. */
int reader_open(struct reader *reader, const char *name, struct error *err);
void reader_close(struct reader *reader);
/* As read(2). */
ssize_t reader_read(struct reader *reader, void *buffer, size_t bytes);
/* Whether `next` now holds this many bytes. It moves `next`. Beyond the lookahead, it does not. */
bool reader_peek(struct reader *reader, size_t bytes);
/* Passes over bytes that have been peeked at. */
void reader_skip(struct reader *reader, size_t bytes);
/* Passes over any bytes of a regular file. */
void reader_seek(struct reader *reader, off_t bytes);
bool reader_starts_with(struct reader *reader, const char *magic);
