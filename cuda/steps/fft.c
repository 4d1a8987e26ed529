/* Transforms the frames, with the fused kernel or else with cuFFT. A cuFFT plan has a fixed batch
 * size, and our batches vary with the traffic, so there is a plan for the largest batch, one for
 * half of it, and so on. All streams share the plans, each with a work area of its own. */
#include "base/memory.h"
#include "device.h"
#include "status.h"
#include "step.h"

#include <stdlib.h>

struct plans {
    struct plan {
        cufftHandle handle;
        uint32_t frames;
    } items[32];
    unsigned count;
    size_t work_bytes;
};

static size_t spectra_bytes(const struct transform_shape *shape)
{
    return sizeof(float2) * shape->bins * shape->n_signals * shape->max_frames;
}

static size_t scratch_bytes(const void *state, const struct transform_shape *shape)
{
    if (state || kernel_load_fused(shape->size, shape->is_complex))
        return state ? ((const struct plans *)state)->work_bytes : 0;
    /* With a large prime factor cuFFT pads to twice the size or more, and needs two such arrays. */
    return (fft_size_is_fast(shape->size) ? 1 : 8) * spectra_bytes(shape);
}

/* Complex frames are done in place. */
static int execute(const struct plan *plan, const struct cuda_batch *batch, struct error *err)
{
    TRY_CUFFT(cufftSetStream, plan->handle, batch->stream);
    TRY_CUFFT(cufftSetWorkArea, plan->handle, batch->scratch);
    if (batch->shape->is_complex)
        TRY_CUFFT(cufftExecC2C, plan->handle, batch->input.frames, batch->spectra, CUFFT_FORWARD);
    else
        TRY_CUFFT(cufftExecR2C, plan->handle, (cufftReal *)batch->input.frames, batch->spectra);
    return 0;
}

/* A plan's first run loads its kernels, which must not hold up the dispatcher. */
static int warm_up(const struct plans *plans, const struct transform_shape *shape,
                   struct error *err)
{
    size_t each = round_up(spectra_bytes(shape), 512), bytes = 2 * each + plans->work_bytes;
    uint8_t *memory;
    TRY_CUDA(cudaMalloc, (void **)&memory, bytes);
    const struct cuda_batch batch = {
        shape, .scratch = memory + 2 * each, .input.frames = (float2 *)memory,
        .spectra = (float2 *)(memory + (shape->is_complex ? 0 : each))};
    int rc = status_cuda(cudaMemset(memory, 0, bytes), "cudaMemset", err);
    for (unsigned i = 0; i < plans->count && rc == 0; i++)
        rc = execute(&plans->items[i], &batch, err);
    cudaStreamSynchronize(0);
    cudaFree(memory);
    return rc;
}

static int make_plans(struct plans *plans, const struct transform_shape *shape, struct error *err)
{
    for (uint32_t frames = shape->max_frames; frames; frames = frames > 1 ? (frames + 1) / 2 : 0) {
        cufftHandle *handle = &plans->items[plans->count].handle;
        TRY_CUFFT(cufftCreate, handle);
        plans->items[plans->count++].frames = frames;

        long long size = shape->size;
        size_t work_bytes = 0;
        TRY_CUFFT(cufftSetAutoAllocation, *handle, 0);
        TRY_CUFFT(cufftMakePlanMany64, *handle, 1, &size, NULL, 1, 0, NULL, 1, 0,
                  shape->is_complex ? CUFFT_C2C : CUFFT_R2C, (long long)frames * shape->n_signals,
                  &work_bytes);
        plans->work_bytes = MAX(plans->work_bytes, work_bytes);
    }
    return 0;
}

static int create(void **state, const struct transform_shape *shape, struct error *err)
{
    if (kernel_load_fused(shape->size, shape->is_complex))
        return 0;
    struct plans *plans = *state = memory_new(1, sizeof(*plans));
    return make_plans(plans, shape, err) < 0 ? -1 : warm_up(plans, shape, err);
}

static void destroy(void *state)
{
    struct plans *plans = state;
    while (plans->count)
        cufftDestroy(plans->items[--plans->count].handle);
    free(plans);
}

/* Returns true the first time that it is asked about a size of complex or of real frames. */
static bool is_new_size(const struct transform_shape *shape)
{
    static uint64_t *known;
    static size_t n_known;
    uint64_t key = 2 * (uint64_t)shape->size + shape->is_complex;
    for (size_t i = 0; i < n_known; i++)
        if (known[i] == key)
            return false;
    known = memory_grow(known, n_known, sizeof(*known));
    known[n_known++] = key;
    return true;
}

/* For many sizes the driver compiles cuFFT's kernels as they are planned, and blocks the whole
 * context for up to a second. Planning in another context first leaves them in the driver's cache.
 * Whatever fails here is reported by the real plan. */
static void prepare(const struct transform_shape *shape)
{
    if (kernel_load_fused(shape->size, shape->is_complex) || !is_new_size(shape))
        return;
    void *context = device_enter_new_context();
    if (!context)
        return;
    struct error unused;
    struct plans *plans = memory_new(1, sizeof(*plans));
    make_plans(plans, shape, &unused);
    destroy(plans);
    device_leave_context(context);
}

static int enqueue(void *state, struct cuda_batch *batch, struct error *err)
{
    const struct plans *plans = state;
    if (plans) {
        const struct plan *plan = plans->items;
        while (plan + 1 < plans->items + plans->count && plan[1].frames >= batch->input.n_frames)
            plan++;
        return execute(plan, batch, err);
    }
    bool may_sum = batch->only_power && batch->next_step == STEPS;
    if (may_sum)
        batch->only_power->frame_weights = batch->frame_weights;
    if (!may_sum || !kernel_fused_power(&batch->input, batch->has_frames, batch->only_power,
                                        batch->power_buffers, batch->stream))
        kernel_fused_spectra(&batch->input, batch->has_frames, batch->spectra, batch->stream);
    return 0;
}

const struct cuda_step cuda_step_fft = {enqueue, scratch_bytes, NULL, create, destroy, prepare};
