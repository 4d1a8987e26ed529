/* outputs.h: owns the writers, across reloads. Main thread. */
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
    struct writer *retired; /* still writing their last rows */
    double retired_write_s; /* spent by those no longer current */
};

/* The engine as a source of pinned memory. */
struct pinned_allocator outputs_allocator(struct engine *engine);
/* What can be told from the config alone. */
int outputs_check(const struct config *config, struct error *err);

/* A setup for `config`. Outputs whose path is the same keep their writer; the others get a new
 * one. outputs_adopt or outputs_discard follows, unless this fails. */
int outputs_propose(struct outputs *outputs, const struct config *config,
                    const struct counters *counted, struct setup *proposal, struct error *err);
/* Once no job names the writers that are left over. */
void outputs_adopt(struct outputs *outputs, const struct setup *proposal);
void outputs_discard(struct outputs *outputs, const struct setup *proposal);
/* Frees the retired writers that have ended. */
void outputs_reap(struct outputs *outputs);

/* Lets every writer end. On a live run it fails, leaving that thread behind, if one is stalled. */
int outputs_finish(struct outputs *outputs, struct error *err);
/* After outputs_finish has succeeded. */
void outputs_close(struct outputs *outputs);
