/* dispatcher.h: the thread that takes packets from the rings, in order of arrival, through the
 * sequencer to the issuer. */
#pragma once

#include "pipeline/board.h"
#include "pipeline/issuer.h"

struct dispatcher {
    struct issuer issuer;
    struct board *board;
    struct bell work;            /* rung by the rings */
    const struct bell *finished; /* rung when the thread has no more to do */
    atomic_bool has_finished;
    struct thread thread;
};

/* Main thread, with the issuer open. */
int dispatcher_start(struct dispatcher *dispatcher, struct error *err);
