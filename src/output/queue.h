/* queue.h: one output's rows on their way from the engine to its writer thread.
 *
 * The dispatcher reserves pinned room, the engine fills it, the drain pushes it as a parcel, and
 * the writer pops it and gives the room back, all in one order. Rows are never copied. */
#pragma once

#include "base/thread.h"
#include "output/row_desc.h"

/* Where pinned memory comes from. As in struct engine_ops. */
struct pinned_allocator {
    void *(*pin)(void *user, size_t bytes);
    void (*unpin)(void *user, void *memory, size_t bytes);
    bool (*register_memory)(void *user, void *memory, size_t bytes);
    void (*unregister_memory)(void *user, void *memory);
    void *user;
};

/* Fails, saying what was asked for and which keys lower it. */
int pinned_allocator_refuse(size_t bytes, const char *purpose, struct error *err);

/* A ring of bytes. One that has been replaced lives on until its last parcel is written. */
struct queue_buffer {
    uint8_t *memory;
    size_t bytes;
    size_t max_in_use;
    uint64_t reserved, released;
    /* For a store that others read, or NULL: called before room is written. Such a store has memory
     * past its end, into which room runs on instead of skipping the tail. */
    void (*claim)(struct queue_buffer *buffer, uint64_t begin, size_t bytes);
    void (*free)(struct queue_buffer *buffer, const struct pinned_allocator *allocator);
};

/* What a segment asks of a queue. */
struct queue_request {
    const struct row_desc *row_desc;
    size_t bytes;
    size_t batch_rows; /* the most that are reserved at once */
};

struct reservation {
    struct queue_buffer *buffer;
    uint8_t *rows;
    uint64_t end;
};

struct chunk {
    struct chunk *next;
    const struct row_desc *row_desc; /* a reference */
    struct reservation reservation;  /* zero if there are no rows */
    size_t n_rows;
    bool ends_row_desc;
    int64_t made_ns;          /* when the rows were ready, on the monotonic clock */
    int64_t arrival_ns;       /* as in struct job */
    struct counters counters; /* of the run, about where the rows end */
};

struct queue {
    struct monitor monitor;
    struct pinned_allocator allocator;
    struct queue_buffer *buffer;
    struct chunk *first, *last;
    bool is_closed;
};

void queue_init(struct queue *queue, struct pinned_allocator allocator);
/* Once the writer has ended. */
void queue_destroy(struct queue *queue);

/* Dispatcher. Pinned memory that queue_allocate would newly take. */
size_t queue_growth(const struct queue *queue, size_t bytes);
/* Dispatcher, with all its reservations pushed. False if pinning is refused. */
bool queue_allocate(struct queue *queue, size_t bytes);
/* The same, with a store that the caller has made. */
void queue_install(struct queue *queue, struct queue_buffer *buffer);
/* Dispatcher. False if there is still no room after `timeout_ns`. */
bool queue_reserve(struct queue *queue, size_t bytes, int64_t timeout_ns,
                   struct reservation *reservation);
/* Any thread. From 0 to 1. */
double queue_fill(struct queue *queue);

/* Drain. Copies the parcel, and takes over its reference. */
void queue_push(struct queue *queue, const struct chunk *chunk);
/* Nothing more will be pushed. */
void queue_close(struct queue *queue);

/* Writer. NULL after the timeout, or with `is_over` set once the queue is closed and empty. */
struct chunk *queue_pop(struct queue *queue, int64_t timeout_ns, bool *is_over);
void queue_release(struct queue *queue, struct chunk *chunk);
