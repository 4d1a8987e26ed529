/* step.h: a step of the CPU engine. It works on one frame of one signal at a time, so that the data
 * stays in cache. Several worker threads run it at once, on different batches. */
#pragma once

#include "engine/engine.h"

enum {
    /* Bare samples go through the steps as frames of this many. */
    BARE_PIECE = 4096
};

struct cpu_frame {
    const struct transform_shape *shape;
    const struct ring_params *ring;
    const struct batch *batch;
    bool may_hold_non_finite;
    /* The window, with a weight for each float of a frame. Its energy counts each sample once. */
    struct engine_window window;
    double full_scale; /* |X| of a full-scale complex tone; a real one has half of it */
    uint32_t signal;   /* an index into shape->signals */
    uint32_t offset;   /* of the frame's first sample, from the batch's */
    void *scratch;     /* the step's own, for this worker */

    /* From `validity` on. The mask has a bit set for each missing sample, and is NULL if none is.
     * The weight is as in struct reduction: at 0 the later steps may be left out. */
    const uint32_t *mask;
    float weight;
    /* From `unpack` or `detrend` on: [size], real or complex, windowed and padded. With complex or
     * inverted input, every odd sample is negated. */
    float *samples;
    float *spectrum; /* from `fft` on: [bins], complex, in ascending order of frequency */
};

/* All but `run` may be NULL. */
struct cpu_step {
    void (*run)(const void *state, struct cpu_frame *frame);
    size_t (*scratch_bytes)(const struct transform_shape *shape);
    /* The state belongs to one transform, and all workers read it. */
    int (*create)(void **state, const struct transform_shape *shape, struct error *err);
    void (*destroy)(void *state);
};

#define STEP(name, condition) extern const struct cpu_step cpu_step_##name;
#include "engine/steps.def"
#undef STEP

/* Returns the number of floats in `samples`. */
static inline size_t cpu_frame_floats(const struct transform_shape *shape)
{
    return (shape->is_complex ? 2 : 1) * (size_t)shape->size;
}
