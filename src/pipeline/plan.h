/* plan.h: what a config and a segment together ask of the engine and the outputs. */
#pragma once

#include "base/ranges.h"
#include "engine/engine.h"
#include "output/row_desc.h"
#include "pipeline/window.h"

struct output_plan {
    uint64_t average;
    uint32_t first_bin;
    size_t queue_bytes;
};

struct plan {
    const struct config *config;
    struct engine_params params;
    struct output_plan outputs[MAX_OUTPUTS];
    uint32_t batch_frames; /* the most in a batch, so that its rows fit */
    /* For snapshots: samples that the timeline keeps behind the next frame, and pinned memory. */
    int64_t history_samples;
    size_t snapshot_bytes;
    /* Samples of one signal from one sample group of a lane to the next, and that group's bits. */
    int64_t group_samples, group_bits;
    bool needs_mask; /* frames that lack samples are still transformed */
};

/* Allocates nothing, and leaves the recipe's weights and scales unset. */
int plan_make(struct plan *plan, const struct config *config, const struct segment *segment,
              const struct engine *engine, struct error *err);
/* The rows of one output. With no bins, if its band lies outside the segment's. */
struct row_layout plan_layout(const struct config *config, const struct output_config *output,
                              const struct segment *segment, uint32_t *first_bin);
/* The segment that the config makes most likely, to plan for before any packet has come. */
void plan_guess_segment(struct segment *segment, const struct config *config,
                        unsigned n_substreams);

/* Makes the window and completes the recipe. `series` gets a reference for each output. */
int plan_complete(struct plan *plan, const struct segment *segment, const char *backend,
                  struct window *window, const struct row_desc **row_desc, struct error *err);
/* Host memory that plan_complete takes. */
size_t plan_window_bytes(const struct plan *plan);

/* The first bit of a lane that this sample needs. */
static inline int64_t plan_bit_of(const struct plan *plan, int64_t sample)
{
    return sample / plan->group_samples * plan->group_bits;
}

/* The samples that are whole before this position. */
static inline int64_t plan_samples_in(const struct plan *plan, int64_t bits)
{
    return bits / plan->group_bits * plan->group_samples;
}
