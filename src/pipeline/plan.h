/* plan.h: the plan, which is the engine parameters and buffer sizes derived from a config and a
 * segment. */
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
    uint32_t batch_frames; /* the most frames in a batch, so that its rows fit their buffers */
    /* For snapshots: how many samples the sample ring keeps behind the next frame, and the size of
     * the pinned readback buffer. */
    int64_t history_samples;
    size_t snapshot_bytes;
    /* A sample group is one period of a substream's interleaving: `group_samples` samples of each
     * of its signals, which take `group_bits` bits in all. */
    int64_t group_samples, group_bits;
    bool needs_mask; /* frames with missing samples are still transformed */
};

/* Fills in the plan without allocating. plan_complete sets params.weights and params.scales. */
int plan_make(struct plan *plan, const struct config *config, const struct segment *segment,
              const struct engine *engine, struct error *err);
/* Returns the layout of one output's rows. It has no bins if the output's band lies outside the
 * segment's. */
struct row_layout plan_layout(const struct config *config, const struct output_config *output,
                              const struct segment *segment, uint32_t *first_bin);
/* Guesses the first segment from the config, so that planning can be done before any packet
 * arrives. */
struct segment plan_guess_segment(struct signal_info signals[MAX_SIGNALS],
                                  const struct config *config, unsigned n_substreams);

/* Makes the window and completes the engine parameters. `row_desc` receives a new reference for
 * each output. */
int plan_complete(struct plan *plan, const struct segment *segment, const char *backend,
                  struct window *window, const struct row_desc **row_desc, struct error *err);
/* Returns the bytes of host memory that plan_complete allocates. */
size_t plan_window_bytes(const struct plan *plan);

/* Returns the position, in bits, of the sample group that contains `sample`. */
static inline int64_t plan_bit_of(const struct plan *plan, int64_t sample)
{
    return sample / plan->group_samples * plan->group_bits;
}

/* Returns how many samples of each signal lie in complete groups before position `bits`. */
static inline int64_t plan_samples_in(const struct plan *plan, int64_t bits)
{
    return bits / plan->group_bits * plan->group_samples;
}
