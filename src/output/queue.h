/* queue.h: carries one output's rows from the engine to the output's writer thread.
 *
 * A chunk is the rows that one batch produced for one output. The dispatcher reserves pinned memory
 * for them, the engine fills it, the drain thread pushes the chunk, and the writer pops it and
 * releases the memory. All four handle chunks in the same order. Rows are never copied. */
#pragma once

#include "base/thread.h"
#include "output/row_desc.h"
#include "output/shm_layout.h"

/* The source of pinned memory. The functions behave as those in struct engine_ops. */
struct pinned_allocator {
    void *(*pin)(void *user, size_t bytes);
    void (*unpin)(void *user, void *memory, size_t bytes);
    bool (*register_memory)(void *user, void *memory, size_t bytes);
    void (*unregister_memory)(void *user, void *memory);
    void *user;
    /* For GPU memory that other processes can open, as `device` then says. */
    void *(*allocate_shared)(void *user, size_t bytes, struct shm_device *device);
    void (*release)(void *user, void *memory, size_t bytes);
};

/* Sets `err` to say how much pinned memory was refused and which keys lower it. Returns -1. */
int pinned_allocator_error(size_t bytes, const char *purpose, struct error *err);

/* A ring of bytes. The queue that uses it and each reservation hold a reference. */
struct queue_buffer {
    uint8_t *memory;
    size_t bytes;
    size_t max_in_use;
    struct pinned_allocator allocator;
    atomic_int references;
    const struct row_desc *_Atomic row_desc; /* of the first rows reserved, or NULL */
    uint64_t reserved, released;
    /* Set only for a buffer that other processes read, and called before reserved bytes are
     * overwritten. Such a buffer has spare memory past its end, so a reservation runs past the end
     * instead of skipping to the start. */
    void (*claim)(struct queue_buffer *buffer, uint64_t begin, size_t bytes);
    void (*free)(struct queue_buffer *buffer);
    uint8_t *gpu_memory; /* the whole rows, slot for slot, if `memory` has only their heads */
};

/* Any thread, for these two. Returns NULL if pinning fails. */
struct queue_buffer *queue_buffer_create(const struct pinned_allocator *allocator, size_t bytes);
/* Accepts NULL. */
void queue_buffer_unref(struct queue_buffer *buffer);

/* The buffer that a segment needs. */
struct queue_request {
    const struct row_desc *row_desc;
    size_t bytes;
    size_t batch_rows; /* the most rows in one reservation */
};

struct reservation {
    struct queue_buffer *buffer;
    uint8_t *rows;
    uint64_t end;
};

struct chunk {
    struct chunk *next;
    const struct row_desc *row_desc; /* a counted reference */
    struct reservation reservation;  /* zero if there are no rows */
    size_t n_rows;
    int64_t first_sample; /* of the first row */
    /* Set on the last chunk with this row description; the writer then closes its file. */
    bool ends_segment;
    int64_t computed_ns;      /* when the rows were ready, on the monotonic clock */
    int64_t arrival_ns;       /* UTC before which no row's last packet arrived; 0 if unknown */
    struct counters counters; /* the run's counters, at about the last row */
    struct counters counted_before; /* the run's counters before the output's first frame */
    double measured_rate_hz;        /* against arrival, if live and known; else 0 */
};

struct queue {
    struct monitor monitor;
    struct queue_buffer *buffer;
    struct chunk *first, *last;
    size_t description_bytes; /* of the waiting chunks, apart from their rows */
    bool is_closed, is_dropping;
};

void queue_init(struct queue *queue);
/* Call only after the writer thread has ended. */
void queue_destroy(struct queue *queue);

/* Any thread. Returns a new reference to the buffer in use, or NULL. */
struct queue_buffer *queue_current_buffer(struct queue *queue);
/* Dispatcher thread only, for these three. Later reservations are made in `buffer`. */
void queue_install(struct queue *queue, struct queue_buffer *buffer);
/* Returns false if there is still no space after `timeout_ns`. */
bool queue_reserve(struct queue *queue, const struct row_desc *row_desc, size_t n_rows,
                   int64_t timeout_ns, struct reservation *reservation);
/* Makes reservations fail until the queue is half empty, so that the lost rows are contiguous.
 * Returns false if they already did. */
bool queue_begin_dropping(struct queue *queue);
/* Any thread. Returns the fraction of the queue that is in use, from 0 to 1. */
double queue_fill(struct queue *queue);

/* Drain thread only. Takes over the chunk with its references, and zeroes `chunk`. */
void queue_push(struct queue *queue, struct chunk *chunk);
/* Tells the writer that nothing more will be pushed. */
void queue_close(struct queue *queue);

/* Writer thread only. Returns NULL on timeout, or with `is_done` set once the queue is closed and
 * empty. */
struct chunk *queue_pop(struct queue *queue, int64_t timeout_ns, bool *is_done);
void queue_release(struct queue *queue, struct chunk *chunk);
/* Drops the references of a chunk that will never be pushed, or that has been written. */
void queue_forget(struct chunk *chunk);
