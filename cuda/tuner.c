#include "tuner.h"

#include "base/memory.h"
#include "device.h"
#include "status.h"

#include <stdlib.h>

struct cuda_tuner {
    struct tuning tuning;
    uint8_t *lacks[MAX_STREAMS];
    cudaEvent_t written; /* all its batches so far are in the ring */
    struct arena arena;
};

static void assign_buffers(struct cuda_tuner *tuner, unsigned n_streams)
{
    const struct tuner_shape *shape = &tuner->tuning.shape;
    struct arena *arena = &tuner->arena;
    arena->bytes = 0;
    tuner->tuning.ring = arena_take(arena, tuner_ring_bytes(shape));
    tuner->tuning.mixers = arena_take(arena, sizeof(struct mixer) * shape->n_signals);
    for (unsigned stream = 0; stream < n_streams; stream++)
        tuner->lacks[stream] =
            arena_take(arena, (size_t)shape->max_frames * shape->n_sources * TUNER_POINTS);
}

int cuda_tuner_create(struct cuda_tuner **out, const struct tuner_shape *shape, unsigned n_streams,
                      struct error *err)
{
    struct cuda_tuner *tuner = *out = memory_new(1, sizeof(*tuner));
    tuner->tuning.shape = *shape;
    assign_buffers(tuner, n_streams);
    TRY_CUDA(cudaEventCreateWithFlags, &tuner->written, cudaEventDisableTiming);
    if (device_allocate(&tuner->arena.memory, tuner->arena.bytes, err) < 0)
        return -1;
    assign_buffers(tuner, n_streams);
    return 0;
}

int cuda_tuner_set_mixers(struct cuda_tuner *tuner, const struct mixer *mixers, struct error *err)
{
    return device_copy((void *)tuner->tuning.mixers, mixers,
                       sizeof(*mixers) * tuner->tuning.shape.n_signals, err);
}

void cuda_tuner_destroy(struct cuda_tuner *tuner)
{
    if (tuner->written)
        cudaEventDestroy(tuner->written);
    cudaFree(tuner->arena.memory);
    free(tuner);
}

int cuda_tuner_enqueue(const struct batch_tuner *task, const struct cuda_batch *batch,
                       unsigned stream, struct error *err)
{
    const struct cuda_tuner *tuner = task->tuner;
    struct tuning tuning = tuner->tuning;
    tuning.lacks = tuner->lacks[stream];
    tuning.first_frame = task->first_frame;
    kernel_tune(&tuning, &batch->input, batch->spectra, batch->stream);
    TRY_CUDA(cudaStreamWaitEvent, batch->stream, tuner->written, 0);
    TRY_CUDA(cudaEventRecord, tuner->written, batch->stream);
    return status_cuda(cudaGetLastError(), "a kernel launch", err);
}

int cuda_tuner_await(const struct cuda_tuner *tuner, cudaStream_t stream, struct ring_params *ring,
                     struct error *err)
{
    *ring = tuner_ring(&tuner->tuning.shape, (uint8_t *)tuner->tuning.ring);
    TRY_CUDA(cudaStreamWaitEvent, stream, tuner->written, 0);
    return 0;
}
