/* dispatcher.h: the thread that takes packets from the rings, in order of arrival, through the
 * sequencer to the issuer. */
#pragma once

#include "pipeline/scheduler.h"
#include "pipeline/stats.h"

/* The main thread moves from NONE to ASKED and from either answer back; the dispatcher answers. */
enum reload_state {
    RELOAD_NONE,
    RELOAD_ASKED,
    RELOAD_DONE,
    RELOAD_REFUSED,
};

struct dispatcher {
    struct scheduler scheduler;
    struct shared_stats *shared_stats;
    struct wakeup work;               /* rung by the rings */
    const struct wakeup *main_wakeup; /* rung when it has finished, or answered a reload */
    atomic_bool has_finished;
    struct thread thread;

    atomic_int reload_state;
    struct setup proposal;
    struct error refusal;
};

/* Main thread, with the issuer open. */
int dispatcher_start(struct dispatcher *dispatcher, struct error *err);
