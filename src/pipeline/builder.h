/* builder.h: the builder thread, which makes and frees what outputs need. An FFT plan can take
 * seconds, for which neither the dispatcher nor the main thread may stand still. It runs only while
 * it has work. Main thread only. */
#pragma once

#include "pipeline/dispatcher.h"

struct builder {
    struct dispatcher *dispatcher;
    /* What the next run of the thread will do, and what the present one does. */
    struct builder_task {
        struct analysis_output **unused;
        size_t n_unused;
        struct change change; /* none if it has no config */
    } next, present;
    struct thread thread;
    atomic_bool is_done;
    int rc;
    struct error error;
};

/* Frees an output that the dispatcher does not hold, and no job uses. */
void builder_discard(struct builder *builder, struct analysis_output *output);
/* Has the outputs fitted and attached. Only one change may be under way. */
void builder_submit(struct builder *builder, const struct change *change);
/* Moves the work on. Returns 1 while a change is under way. Then returns its result, as that of
 * dispatcher_apply, until the next is submitted. */
int builder_poll(struct builder *builder, struct error *err);
/* Does all that is left, and returns as builder_poll. Call it once the dispatcher has ended. */
int builder_finish(struct builder *builder, struct error *err);
