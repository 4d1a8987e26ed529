/* plan.h: the shapes and sizes that follow from an output's settings and a segment. It allocates
 * nothing large. A segment with no `reason` is only a guess at the next. */
#pragma once

#include "analysis/tuning_plan.h"
#include "output/row_desc.h"

struct plan {
    struct tuning_plan tuning;
    /* What follows is of the output's own samples, which may be tuned ones. */
    struct segment segment; /* with only the output's signals, as in struct row_desc */
    struct transform_shape transform;
    struct reducer_shape reducer;
    uint64_t average;
    uint32_t first_bin;
    uint32_t batch_frames; /* the most frames in a batch, so that its rows fit their buffers */
    size_t queue_bytes;
    size_t ring_bytes; /* of a ring that other processes read, or 0 */
    bool
        stays_on_gpu; /* that ring is in GPU memory, and the queue has only the heads of its rows */
    int64_t ring_samples; /* of the input, that the sample ring holds for a frame and the jobs */
    struct error idle_reason; /* why the output can have no rows in this segment, or empty */
    bool is_unsuited;         /* that reason is that the input does not suit its settings */
};

/* For snapshots: how many samples the sample ring keeps behind the oldest cursor, and the size of
 * the pinned readback buffer. */
struct history_plan {
    int64_t samples;
    size_t snapshot_bytes;
};

/* Replaces `plan`, which is zeroed or holds an earlier one. Call plan_free even on failure. */
int plan_make(struct plan *plan, const struct config *config, const struct output_config *output,
              const struct segment *segment, const struct engine *engine, bool is_live,
              struct error *err);
void plan_free(struct plan *plan);
int plan_history(struct history_plan *history, const struct config *config,
                 const struct segment *segment, const struct engine *engine, struct error *err);
/* Returns the bytes that each substream needs in the sample ring, for `samples` of each signal and
 * the packets that are still being put in order. */
size_t plan_ring_bytes(const struct segment *segment, const struct engine *engine, int64_t samples);
/* Gives the signals the frequencies and inversions that the config sets. */
void plan_tune(struct segment *segment, const struct input_config *input);
/* Guesses the first segment from the config, so that planning can be done before any packet
 * arrives. */
struct segment plan_guess_segment(struct signal_info signals[MAX_SIGNALS],
                                  const struct config *config, unsigned n_substreams);
