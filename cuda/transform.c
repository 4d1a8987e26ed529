#include "transform.h"

#include "base/memory.h"
#include "device.h"
#include "status.h"

#include <stdlib.h>

static const struct cuda_step *const all_steps[STEPS] = {
#define STEP(name, condition) &cuda_step_##name,
#include "engine/steps.def"
#undef STEP
};

struct cuda_transform {
    const struct transform_shape *shape;
    enum step steps[STEPS + 1];
    void *states[STEPS];
    bool is_fused;
    double window_energy, window_sum;
    uint8_t *memory; /* the window, and then the signals */
    struct scratch *scratch;
    struct stream_buffers {
        float2 *frames, *spectra;
        void *scratch[STEPS];
    } streams[MAX_STREAMS];
};

int cuda_transform_load(struct error *err)
{
    for (enum step step = 0; step < STEPS; step++)
        if (all_steps[step]->load &&
            status_cuda(all_steps[step]->load(), "loading the kernels", err) < 0)
            return -1;
    return 0;
}

static size_t window_bytes(const struct transform_shape *shape)
{
    return sizeof(float) * shape->taps * shape->size;
}

static size_t signals_bytes(const struct transform_shape *shape)
{
    return sizeof(struct engine_signal) * shape->n_signals;
}

/* Divides the arena among a stream's buffers, and returns the bytes that they take. */
static size_t assign_buffers(struct cuda_transform *transform, unsigned stream, struct arena arena)
{
    const struct transform_shape *shape = transform->shape;
    struct stream_buffers *buffers = &transform->streams[stream];
    size_t spectra_bytes =
        shape->fft->skips_fft ? 0
                              : sizeof(float2) * shape->n_signals * shape->bins * shape->max_frames;
    buffers->spectra = arena_take(&arena, spectra_bytes);
    buffers->frames = shape->is_complex ? buffers->spectra : arena_take(&arena, spectra_bytes);
    for (const enum step *step = transform->steps; *step != STEPS; step++)
        if (all_steps[*step]->scratch_bytes)
            buffers->scratch[*step] = arena_take(
                &arena, all_steps[*step]->scratch_bytes(transform->states[*step], shape));
    return arena.bytes;
}

void cuda_transform_measure(const struct transform_shape *shape, const struct scratch_pool *pool,
                            struct footprint *footprint)
{
    struct cuda_transform sizing = {shape};
    shape_list_steps(shape, sizing.steps);
    size_t bytes = scratch_pool_bytes(pool, assign_buffers(&sizing, 0, (struct arena){0}));
    footprint->own += window_bytes(shape) + signals_bytes(shape);
    footprint->transform_scratch = MAX(footprint->transform_scratch, bytes);
}

void cuda_transform_prepare(const struct transform_shape *shape)
{
    enum step steps[STEPS + 1];
    shape_list_steps(shape, steps);
    for (const enum step *step = steps; *step != STEPS; step++)
        if (all_steps[*step]->prepare)
            all_steps[*step]->prepare(shape);
}

int cuda_transform_create(struct cuda_transform **out, const struct transform_shape *shape,
                          struct engine_window window, struct scratch_pool *pool, struct error *err)
{
    struct cuda_transform *transform = *out = memory_new(1, sizeof(*transform));
    transform->shape = shape;
    transform->is_fused = kernel_load_fused(shape->size, shape->is_complex);
    transform->window_energy = window.energy;
    transform->window_sum = window.sum;
    shape_list_steps(shape, transform->steps);
    for (const enum step *step = transform->steps; *step != STEPS; step++)
        if (all_steps[*step]->create &&
            all_steps[*step]->create(&transform->states[*step], shape, err) < 0)
            return -1;
    if (device_allocate(&transform->memory, window_bytes(shape) + signals_bytes(shape), err) < 0 ||
        device_copy(transform->memory, window.weights, window_bytes(shape), err) < 0 ||
        device_copy(transform->memory + window_bytes(shape), shape->signals, signals_bytes(shape),
                    err) < 0 ||
        scratch_acquire(pool, assign_buffers(transform, 0, (struct arena){0}), &transform->scratch,
                        err) < 0)
        return -1;
    for (unsigned stream = 0; stream < pool->n_streams; stream++)
        assign_buffers(transform, stream, scratch_arena(transform->scratch, stream));
    return 0;
}

void cuda_transform_destroy(struct cuda_transform *transform, struct scratch_pool *pool)
{
    for (enum step step = 0; step < STEPS; step++)
        if (transform->states[step] && all_steps[step]->destroy)
            all_steps[step]->destroy(transform->states[step]);
    cudaFree(transform->memory);
    scratch_release(pool, transform->scratch);
    free(transform);
}

int cuda_transform_enqueue(const struct batch *batch, const struct ring_params *ring,
                           unsigned stream, struct cuda_batch *work, struct error *err)
{
    const struct cuda_transform *transform = batch->transform;
    const struct transform_shape *shape = work->shape = transform->shape;
    const struct stream_buffers *buffers = &transform->streams[stream];
    work->gaps = batch->gaps;
    work->n_gaps = batch->n_gaps;
    work->uses_lossy_frames = batch->uses_lossy_frames;
    work->window_energy = transform->window_energy;
    work->full_scale = transform->window_sum / format_scale(ring->layout.format);
    work->is_fused = transform->is_fused;
    work->spectra = buffers->spectra;
    work->input = (struct unpacking){
        .sample_ring = ring->buffer,
        .layout = ring->layout,
        .signals = (const struct engine_signal *)(transform->memory + window_bytes(shape)),
        .weights = (const float *)transform->memory,
        .first_sample = batch->first_sample,
        .grid = batch->grid,
        .size = shape->size,
        .length = shape->length,
        .taps = shape->taps,
        .n_frames = batch->n_frames,
        .n_signals = shape->n_signals,
        .frames = buffers->frames,
    };
    for (const enum step *step = transform->steps; *step != STEPS; step++) {
        work->scratch = buffers->scratch[*step];
        work->next_step = step[1];
        if (all_steps[*step]->enqueue(transform->states[*step], work, err) < 0)
            return -1;
    }
    return 0;
}
