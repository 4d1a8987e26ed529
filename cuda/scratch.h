/* scratch.h: GPU memory that a stream needs only while it works on one batch. A stream does one
 * thing at a time, so any number of transforms, or of reducers, can share it. Any thread. */
#pragma once

#include "base/thread.h"
#include "engine/engine.h"

struct scratch {
    struct scratch *next;
    uint8_t *memory; /* [stream][stream_bytes] */
    size_t stream_bytes;
    unsigned references;
};

struct scratch_pool {
    struct monitor monitor;
    unsigned n_streams;
    struct scratch *first;
};

/* Returns the bytes that scratch_acquire would allocate if the pool were empty. */
size_t scratch_pool_bytes(const struct scratch_pool *pool, size_t stream_bytes);
int scratch_acquire(struct scratch_pool *pool, size_t stream_bytes, struct scratch **out,
                    struct error *err);
/* Accepts NULL. */
void scratch_release(struct scratch_pool *pool, struct scratch *scratch);

static inline struct arena scratch_arena(const struct scratch *scratch, unsigned stream)
{
    return (struct arena){scratch->memory + stream * scratch->stream_bytes};
}
