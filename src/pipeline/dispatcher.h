/* dispatcher.h: the dispatcher thread. It merges the packets of all sources' rings in order of
 * arrival and pushes them through the sequencer to the scheduler. */
#pragma once

#include "pipeline/scheduler.h"
#include "pipeline/stats.h"

/* The main thread sets ASKED, the dispatcher answers with DONE or REFUSED, and the main thread then
 * resets the state to NONE. */
enum reload_state {
    RELOAD_NONE,
    RELOAD_ASKED,
    RELOAD_DONE,
    RELOAD_REFUSED,
};

struct dispatcher {
    struct scheduler scheduler;
    struct shared_stats *shared_stats;
    struct wakeup work;               /* signalled for new packets and for requests */
    const struct wakeup *main_wakeup; /* signalled on finishing or answering a reload */
    atomic_bool has_finished;
    struct thread thread;

    atomic_int reload_state;
    bool has_reloaded; /* since the stats were last published */
    struct setup proposal;
    struct error refusal;
};

/* Main thread only, after scheduler_open. Starts the thread. */
int dispatcher_start(struct dispatcher *dispatcher, struct error *err);
