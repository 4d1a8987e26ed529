/* writer.h: the thread of one output. It turns parcels into files, so that a slow disk holds up
 * nothing but its own queue. */
#pragma once

#include "output/naming.h"
#include "output/output_stats.h"
#include "output/queue.h"
#include "output/retention.h"

struct writer {
    struct queue queue;
    struct output_stats output_stats;
    char *path; /* as configured */
    const struct output_ops *ops;
    bool is_live; /* after an error it tries again; otherwise it gives up */
    void *priv;
    struct thread thread;
    atomic_bool has_given_up; /* which ends the run; in failure, if the ledger says so */
    bool is_shedding;         /* the dispatcher's: the queue is full, and rows are dropped */
    struct writer *next;      /* for its owner's use */

    /* The thread's own. */
    struct naming naming;
    struct retention retention;
    struct output_file file; /* open while its series is set */
    int64_t sidecar_due_ns, retry_ns;
};

struct writer_setup {
    const struct output_config *output;
    const struct output_ops *ops;
    void *priv; /* for a kind that opens none */
    bool is_live;
    struct pinned_allocator allocator;
    const struct counters *counted; /* what no file of this output is to count as its own */
};

int writer_start(struct writer **out, const struct writer_setup *setup, struct error *err);
/* Dispatcher, with all its reservations pushed. Gives the queue the memory that a segment needs. */
int writer_allocate(struct writer *writer, const struct queue_request *need, struct error *err);
/* Lets it write what is queued and close its file. Returns whether it has ended, giving up once it
 * has written nothing for `timeout_ns`. */
bool writer_finish(struct writer *writer, int64_t timeout_ns);
/* Once it has ended. Accepts NULL. */
void writer_destroy(struct writer *writer);
