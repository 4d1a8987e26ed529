/* plan.h: what a config and a segment together ask of the engine and the outputs. */
#pragma once

#include "engine/engine.h"
#include "output/series.h"
#include "pipeline/window.h"

struct plan {
    const struct config *config;
    struct recipe recipe;
    uint64_t averages[MAX_OUTPUTS];
    size_t queue_bytes[MAX_OUTPUTS];
    /* Samples of one signal from one sample group of a lane to the next, and that group's bits. */
    int64_t group_samples, group_bits;
    bool needs_mask; /* frames that lack samples are still transformed */
};

/* Allocates nothing, and leaves the recipe's weights and scales unset. */
int plan_make(struct plan *plan, const struct config *config, const struct segment *segment,
              const struct engine *engine, struct error *err);
/* The segment that the config makes most likely, to plan for before any packet has come. */
void plan_guess_segment(struct segment *segment, const struct config *config, unsigned n_lanes);

/* Makes the window and completes the recipe. `series` gets a reference for each output. */
int plan_complete(struct plan *plan, const struct segment *segment, const char *backend,
                  struct window *window, const struct series **series, struct error *err);
/* Host memory that plan_complete takes. */
size_t plan_window_bytes(const struct plan *plan);
