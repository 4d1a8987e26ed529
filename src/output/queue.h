/* queue.h: one output's rows on their way from the engine to its writer thread.
 *
 * The dispatcher reserves pinned room, the engine fills it, the drain pushes it as a parcel, and
 * the writer pops it and gives the room back, all in one order. Rows are never copied. */
#pragma once

#include "base/thread.h"
#include "output/series.h"

/* Where pinned memory comes from. As in struct engine_ops. */
struct pinner {
    void *(*pin)(void *user, size_t bytes);
    void (*unpin)(void *user, void *memory, size_t bytes);
    bool (*adopt)(void *user, void *memory, size_t bytes);
    void (*disown)(void *user, void *memory);
    void *user;
};

/* Fails, saying what was asked for and which keys lower it. */
int pinner_refuse(size_t bytes, const char *purpose, struct error *err);

/* A ring of bytes. One that has been replaced lives on until its last parcel is written. */
struct store {
    uint8_t *memory;
    size_t bytes;
    size_t most_in_use;
    uint64_t reserved, released;
    /* For a store that others read, or NULL: called before room is written. Such a store has memory
     * past its end, into which room runs on instead of skipping the tail. */
    void (*claim)(struct store *store, uint64_t begin, size_t bytes);
    void (*free)(struct store *store, const struct pinner *pinner);
};

/* What a segment asks of a queue. */
struct queue_need {
    const struct series *series;
    size_t bytes;
    size_t batch_rows; /* the most that are reserved at once */
};

struct room {
    struct store *store;
    uint8_t *rows;
    uint64_t end;
};

struct parcel {
    struct parcel *next;
    const struct series *series; /* a reference */
    struct room room;            /* zero if there are no rows */
    size_t n_rows;
    bool ends_series;
    int64_t made_ns;          /* when the rows were ready, on the monotonic clock */
    int64_t arrival_ns;       /* as in struct job */
    struct counters counters; /* of the run, about where the rows end */
};

struct queue {
    struct monitor monitor;
    struct pinner pinner;
    struct store *store;
    struct parcel *first, *last;
    bool is_closed;
};

void queue_init(struct queue *queue, struct pinner pinner);
/* Once the writer has ended. */
void queue_destroy(struct queue *queue);

/* Dispatcher. Pinned memory that queue_provide would newly take. */
size_t queue_growth(const struct queue *queue, size_t bytes);
/* Dispatcher, with all its reservations pushed. False if pinning is refused. */
bool queue_provide(struct queue *queue, size_t bytes);
/* The same, with a store that the caller has made. */
void queue_install(struct queue *queue, struct store *store);
/* Dispatcher. False if there is still no room after `patience_ns`. */
bool queue_reserve(struct queue *queue, size_t bytes, int64_t patience_ns, struct room *room);
/* Any thread. From 0 to 1. */
double queue_fill(struct queue *queue);

/* Drain. Copies the parcel, and takes over its reference. */
void queue_push(struct queue *queue, const struct parcel *parcel);
/* Nothing more will be pushed. */
void queue_close(struct queue *queue);

/* Writer. NULL after the timeout, or with `is_over` set once the queue is closed and empty. */
struct parcel *queue_pop(struct queue *queue, int64_t timeout_ns, bool *is_over);
void queue_release(struct queue *queue, struct parcel *parcel);
