/* writer.h: one output's writer thread. It writes chunks of rows to files, so that a slow disk
 * holds up only that output's queue. */
#pragma once

#include "output/naming.h"
#include "output/output_stats.h"
#include "output/queue.h"
#include "output/retention.h"
#include "output/syncer.h"

struct writer {
    struct queue queue;
    struct output_stats output_stats;
    char *path; /* as configured */
    const struct output_ops *ops;
    bool is_live; /* a live run retries after a write error; any other run gives up */
    void *priv;
    struct thread thread;
    atomic_bool has_stopped; /* ends the run, as a failure if `output_stats` holds an error */
    atomic_bool is_syncing;  /* all rows are written, and the thread waits for the disk */
    bool is_dropping;        /* dispatcher only: the queue filled up, so rows are being dropped */
    struct writer *next;     /* links the list of writers that a reload retired */

    /* Writer thread only. */
    struct naming naming;
    struct retention retention;
    struct syncer syncer;
    struct output_file file; /* open while its row_desc is set */
    int64_t sidecar_due_ns, retry_ns;
};

struct writer_setup {
    const struct output_config *output;
    const struct output_ops *ops;
    void *priv; /* used if the kind has no `open` function */
    bool is_live;
    struct pinned_allocator allocator;
    const struct counters *counted; /* the run's counters so far, which no file includes */
};

int writer_start(struct writer **out, const struct writer_setup *setup, struct error *err);
/* Dispatcher thread only, once all its reservations are pushed. Gives the queue the memory that a
 * segment needs. */
int writer_allocate(struct writer *writer, const struct queue_request *need, struct error *err);
/* Waits for the thread to write what is queued and close its file. Returns true once the thread has
 * ended, or false if it writes no row for `timeout_ns`. The last files get a minute to reach the
 * disk. */
bool writer_finish(struct writer *writer, int64_t timeout_ns);
/* Call only after the thread has ended. Accepts NULL. */
void writer_destroy(struct writer *writer);
