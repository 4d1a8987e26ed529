/* writer.h: one output's writer thread. It writes chunks of rows to files, so that a slow disk
 * holds up only that output's queue. */
#pragma once

#include "output/file_series.h"
#include "output/waterfall.h"

struct writer {
    struct queue queue;
    struct output_stats output_stats;
    struct waterfall *waterfall;
    struct series_target target;
    char *path; /* as configured */
    struct pinned_allocator allocator;
    struct thread thread;
    atomic_bool has_stopped; /* it has given up, as a failure if `output_stats` holds an error */
    atomic_bool is_syncing;  /* all rows are written, and the thread waits for the disk */

    /* Writer thread only. */
    struct retention retention;
    struct syncer syncer;
    struct counters counted; /* at the last chunk */
    /* One part, or with {signal} one for each id so far. The first are those of `split`. */
    struct writer_part *parts;
    size_t n_parts, maintained; /* the second is the index of the last to be maintained */
    const struct row_desc *split;
    uint8_t *extracted; /* one signal's rows */
};

struct writer_setup {
    const struct output_config *output;
    const struct output_ops *ops;
    void *priv; /* used if the kind has no `open` function */
    bool is_live;
    struct pinned_allocator allocator;
    const atomic_bool *is_stopping;
};

int writer_start(struct writer **out, const struct writer_setup *setup, struct error *err);
/* Any thread, for these two. Whether the buffer, which may be NULL, can take these rows. */
bool writer_suits(const struct writer *writer, const struct queue_buffer *buffer,
                  const struct queue_request *need);
int writer_allocate(const struct writer *writer, const struct queue_request *need,
                    struct queue_buffer **out, struct error *err);
/* Waits for the thread to write what is queued and close its file. Returns true once the thread has
 * ended, or false if it writes no row for `timeout_ns`. The last files get a minute to reach the
 * disk. */
bool writer_finish(struct writer *writer, int64_t timeout_ns);
/* Call only after the thread has ended. Accepts NULL. */
void writer_destroy(struct writer *writer);
