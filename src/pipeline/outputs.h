/* outputs.h: owns the outputs' writers, and keeps them across reloads. Main thread only. */
#pragma once

#include "detect/detect_sink.h"
#include "engine/engine.h"
#include "output/view.h"
#include "pipeline/setup.h"

struct outputs {
    struct pinned_allocator allocator;
    bool is_live;
    struct detect_sink detect_sink;
    struct view *view;
    struct setup current;   /* holds a reference to its config */
    struct writer *retired; /* list of replaced writers still writing their last rows */
    double retired_write_s; /* time that retired writers spent writing */
};

/* Returns an allocator that gets pinned memory from the engine. */
struct pinned_allocator outputs_allocator(struct engine *engine);
/* Checks the outputs as far as the config alone allows. */
int outputs_check(const struct config *config, struct error *err);

/* Builds a setup for `config`. An output whose path is unchanged keeps its writer, and the others
 * get new ones. On success, call outputs_adopt or outputs_discard next. */
int outputs_propose(struct outputs *outputs, const struct config *config,
                    const struct counters *counted, struct setup *proposal, struct error *err);
/* Makes the proposal current and retires the writers that it does not use. No job may still refer
 * to those writers. */
void outputs_adopt(struct outputs *outputs, const struct setup *proposal);
void outputs_discard(struct outputs *outputs, const struct setup *proposal);
/* Frees the retired writers that have ended. */
void outputs_reap(struct outputs *outputs);

/* Closes the queues and waits for every writer to end. In a live run it fails if a writer is
 * stalled, and leaves that thread running. */
int outputs_finish(struct outputs *outputs, struct error *err);
/* Call only after outputs_finish has succeeded. */
void outputs_close(struct outputs *outputs);
