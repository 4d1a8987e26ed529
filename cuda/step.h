/* step.h: a step of the CUDA engine. It queues work for all frames and signals of a batch on one
 * stream, while other streams may run other batches. A batch has at least one frame. Compiled as C
 * and as CUDA. */
#pragma once

#include "kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "base/error.h"

/* `shape` and `gaps` lie in host memory, and all other pointers are the GPU's. */
struct cuda_batch {
    const struct transform_shape *shape;
    cudaStream_t stream;
    void *scratch;       /* the step's own, for this stream */
    enum step next_step; /* STEPS after the last */
    const struct gap *gaps;
    size_t n_gaps;
    bool uses_lossy_frames;
    double window_energy;
    double full_scale; /* |X| of a full-scale complex tone; a real one has half of it */
    bool is_fused;     /* the fused kernel does the FFTs */

    /* Has the samples, the window, `n_frames` and `n_signals`. From `validity` on it has the mask,
     * and from `unpack` or `detrend` on it has windowed `frames`: [frame][signal][size], real or
     * complex. With complex or inverted input, every odd sample is negated. */
    struct unpacking input;
    bool has_frames;            /* false only if `fft` comes next, and will unpack them itself */
    const float *frame_weights; /* from `validity` on; see struct reduction */
    float2 *spectra; /* from `fft` on: [frame][signal][bins], in ascending order of frequency */

    /* Set if the batch makes nothing but one output's power. If `fft` is the last step, it may then
     * leave partial sums in place of the spectra. */
    struct reduction *only_power;
    struct reduction_buffers *power_buffers;
};

/* All but `enqueue` may be NULL. A failed launch is noticed after the last step. */
struct cuda_step {
    int (*enqueue)(void *state, struct cuda_batch *batch, struct error *err);
    /* Without a state it gives an estimate. */
    size_t (*scratch_bytes)(const void *state, const struct transform_shape *shape);
    /* Loads the kernels, which would otherwise hold up the first packets for milliseconds. */
    cudaError_t (*load)(void);
    /* The state belongs to one transform. `destroy` is called if it is set, even after a failure.
     */
    int (*create)(void **state, const struct transform_shape *shape, struct error *err);
    void (*destroy)(void *state);
    /* Comes before `create` while another thread uploads, for what would hold those uploads up. */
    void (*prepare)(const struct transform_shape *shape);
};

#define STEP(name, condition) extern const struct cuda_step cuda_step_##name;
#include "engine/steps.def"
#undef STEP

#ifdef __cplusplus
}
#endif
