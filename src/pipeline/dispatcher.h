/* dispatcher.h: the dispatcher thread. It merges the packets of all sources' rings in order of
 * arrival and pushes them through the sequencer to the scheduler. */
#pragma once

#include "pipeline/scheduler.h"
#include "pipeline/stats.h"

struct dispatcher {
    struct scheduler scheduler;
    struct shared_stats *shared_stats;
    struct wakeup work; /* signalled for new packets and for requests */
    struct thread thread;
    atomic_bool has_finished;

    struct monitor monitor; /* guards the rest */
    struct dispatcher_request *request;
    /* Copies of what new outputs must be fitted to. */
    struct segment segment;
    struct signal_info signals[MAX_SIGNALS];
    struct sample_buffer ring;
};

/* Main thread only, for these four. The caller opens the scheduler. */
void dispatcher_init(struct dispatcher *dispatcher, struct shared_stats *shared_stats);
/* Attaches the first outputs. */
int dispatcher_prepare(struct dispatcher *dispatcher, const struct change *change,
                       struct error *err);
int dispatcher_start(struct dispatcher *dispatcher, struct error *err);
void dispatcher_close(struct dispatcher *dispatcher);

/* Builder thread only. Fits the outputs to the segment, on this thread, and then waits until the
 * dispatcher has attached them. On failure nothing has changed. */
int dispatcher_apply(struct dispatcher *dispatcher, const struct change *change, struct error *err);
