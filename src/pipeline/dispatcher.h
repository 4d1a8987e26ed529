/* dispatcher.h: the thread that takes packets from the rings, in order of arrival, through the
 * sequencer to the issuer. */
#pragma once

#include "pipeline/board.h"
#include "pipeline/issuer.h"

/* The main thread moves from NONE to ASKED and from either answer back; the dispatcher answers. */
enum reload_state {
    RELOAD_NONE,
    RELOAD_ASKED,
    RELOAD_DONE,
    RELOAD_REFUSED,
};

struct dispatcher {
    struct issuer issuer;
    struct board *board;
    struct bell work;             /* rung by the rings */
    const struct bell *attention; /* rung when it has finished, or answered a reload */
    atomic_bool has_finished;
    struct thread thread;

    atomic_int reload_state;
    struct setup proposal;
    struct error refusal;
};

/* Main thread, with the issuer open. */
int dispatcher_start(struct dispatcher *dispatcher, struct error *err);
