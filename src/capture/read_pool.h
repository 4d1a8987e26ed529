/* read_pool.h: threads that help a capture thread to read one source.
 *
 * Copying out of the kernel is the cost of capture, so only that is shared out. The capture thread
 * divides a stretch of its block into parts, and lists the packets itself, in order. */
#pragma once

#include "base/error.h"

enum {
    MAX_READ_PARTS = 256
};

struct read_task {
    void (*read_part)(void *user, unsigned part);
    void *user;
    unsigned n_parts;
};

struct read_pool;

/* `n_threads` counts the capture thread too. Call read_pool_close even on failure. */
int read_pool_open(struct read_pool **out, unsigned n_threads, struct error *err);
/* Accepts NULL. */
void read_pool_close(struct read_pool *pool);

/* Offers the parts to the pool, which takes them in order. The last task must be done. Sleeping
 * threads are woken only if `wants_help`. */
void read_pool_begin(struct read_pool *pool, struct read_task task, bool wants_help);
/* Returns once this part is done, and reads parts meanwhile. */
void read_pool_await(struct read_pool *pool, unsigned part);
