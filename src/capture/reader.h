/* reader.h: reads a file or a pipe, with a lookahead buffer for peeking at bytes before they are
 * consumed. */
#pragma once

#include "capture/block_writer.h"
#include "capture/read_pool.h"
#include "capture/reread.h"

#include <sys/types.h>

enum {
    READER_LOOKAHEAD = 1 << 20
};

/* A stretch of a regular file that the pool is reading. */
struct bulk_read {
    uint8_t *target;
    off_t position;
    size_t bytes, part_bytes;
    unsigned n_parts, n_awaited;
    size_t got[MAX_READ_PARTS];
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
    struct read_pool *pool; /* or NULL */
    bool always_shares;     /* the pool helps even while the engine is the slower part */
    struct bulk_read bulk;
    struct reread reread;
};

/* Opens a file, or standard input for "-". Call reader_close afterwards, even on failure. */
int reader_open(struct reader *reader, const char *name, struct error *err);
/* Takes over a descriptor that is no regular file, or -1. */
void reader_adopt(struct reader *reader, int fd, const char *name);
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
/* Whether a pipe or socket has nothing more for now than what has been peeked at. */
bool reader_has_paused(const struct reader *reader);
bool reader_starts_with(struct reader *reader, const char *magic);

/* Ends `reread.is_noting`, and forgets what has been peeked at. Later reads return it in the
 * same parts, and tell the block writer when each had arrived. */
void reader_rewind(struct reader *reader);

/* Makes `space` the lookahead buffer, and lets the pool fill it. Peeking then waits for just the
 * bytes that it needs, and packets can be used where they lie. `bytes` must exceed `ahead`. The
 * space must stay as it is until its bytes are consumed, or a peek goes past them. */
void reader_begin_bulk(struct reader *reader, uint8_t *space, size_t bytes);
/* Returns how many unconsumed bytes that space will hold. */
size_t reader_bulk_left(const struct reader *reader);
/* Waits for the pool. Only peeking and skipping are allowed until then. */
void reader_end_bulk(struct reader *reader);
/* Returns how many bytes to leave free before `space`, so that a read of `bytes` into it is
 * fastest. */
size_t reader_padding(const struct reader *reader, const uint8_t *space, size_t bytes);
