#include "reducer.h"

#include "base/memory.h"
#include "device.h"
#include "status.h"

#include <stdlib.h>

struct cuda_reducer {
    struct reducer_shape shape;
    bool is_mapped;
    cudaEvent_t summed; /* its last batch has left the carried sums */

    struct arena arena;
    struct row_signal *signals;
    /* The unfinished row, twice: a batch reads the one at `side`, and writes the other. */
    struct carry {
        uint32_t *counts;
        double *sums[PRODUCTS];
    } carries[2];
    unsigned side;

    struct scratch *scratch;
    size_t max_partials;
    struct stream_buffers {
        double *partials;
        uint32_t *counts;
        uint8_t *rows;
    } streams[MAX_STREAMS];
    struct row_signal host_signals[]; /* what `signals` holds */
};

static size_t counts_bytes(const struct row_layout *layout)
{
    return sizeof(uint32_t) * layout->n_signals * MAX(layout->channels, 1);
}

static void assign_own_buffers(struct cuda_reducer *reducer)
{
    const struct reducer_shape *shape = &reducer->shape;
    const struct row_layout *layout = &shape->layout;
    struct arena *arena = &reducer->arena;
    size_t fused_sets = shape->all_bins <= FUSED_MAX_BINS && !layout->channels
                            ? shape->max_frames / FUSED_MIN_FRAMES + 2
                            : 0;
    arena->bytes = 0;
    reducer->signals = arena_take(arena, sizeof(struct row_signal) * layout->n_signals);
    for (struct carry *carry = reducer->carries; carry < reducer->carries + 2; carry++) {
        carry->counts = arena_take(arena, counts_bytes(layout));
        for (enum product product = 0; product < PRODUCTS; product++) {
            size_t elements =
                (size_t)statistic_baselines(product, layout->n_signals) * layout->bins;
            size_t sums =
                layout->products & PRODUCT_BIT(product) ? statistic_sums(product) * elements : 0;
            size_t sets = MAX(kernel_partial_sets(shape->max_frames, elements),
                              product == PRODUCT_POWER ? fused_sets : 0);
            reducer->max_partials = MAX(reducer->max_partials, sums * sets);
            carry->sums[product] = arena_take(arena, sizeof(double) * sums);
        }
    }
}

/* Divides the arena among a stream's buffers, and returns the bytes that they take. */
static size_t assign_stream_buffers(struct cuda_reducer *reducer, unsigned stream,
                                    struct arena arena)
{
    const struct reducer_shape *shape = &reducer->shape;
    struct stream_buffers *buffers = &reducer->streams[stream];
    buffers->partials = arena_take(&arena, sizeof(double) * reducer->max_partials);
    buffers->counts = arena_take(&arena, shape->layout.packing == PACKING_ROWS
                                             ? shape->max_rows * counts_bytes(&shape->layout)
                                             : 0);
    buffers->rows = arena_take(
        &arena, reducer->is_mapped ? 0 : row_chunk_bytes(&shape->layout, shape->max_rows));
    return arena.bytes;
}

void cuda_reducer_measure(const struct reducer_shape *shape, bool is_mapped,
                          const struct scratch_pool *pool, struct footprint *footprint)
{
    struct cuda_reducer sizing = {*shape, is_mapped};
    assign_own_buffers(&sizing);
    size_t bytes = scratch_pool_bytes(pool, assign_stream_buffers(&sizing, 0, (struct arena){0}));
    footprint->own += sizing.arena.bytes;
    footprint->reducer_scratch = MAX(footprint->reducer_scratch, bytes);
}

int cuda_reducer_create(struct cuda_reducer **out, const struct reducer_shape *shape,
                        bool is_mapped, struct scratch_pool *pool, struct error *err)
{
    struct cuda_reducer *reducer = *out =
        memory_new(1, sizeof(*reducer) + shape->layout.n_signals * sizeof(struct row_signal));
    reducer->shape = *shape;
    reducer->is_mapped = is_mapped;
    assign_own_buffers(reducer);
    TRY_CUDA(cudaEventCreateWithFlags, &reducer->summed, cudaEventDisableTiming);
    if (device_allocate(&reducer->arena.memory, reducer->arena.bytes, err) < 0 ||
        scratch_acquire(pool, assign_stream_buffers(reducer, 0, (struct arena){0}),
                        &reducer->scratch, err) < 0)
        return -1;
    assign_own_buffers(reducer);
    for (unsigned stream = 0; stream < pool->n_streams; stream++)
        assign_stream_buffers(reducer, stream, scratch_arena(reducer->scratch, stream));
    return 0;
}

int cuda_reducer_set_signals(struct cuda_reducer *reducer, const struct row_signal *signals,
                             struct error *err)
{
    size_t count = reducer->shape.layout.n_signals;
    bool is_same = true;
    for (size_t i = 0; i < count; i++)
        is_same &= signals[i].scale == reducer->host_signals[i].scale &&
                   signals[i].first_frequency_hz == reducer->host_signals[i].first_frequency_hz;
    memcpy(reducer->host_signals, signals, count * sizeof(*signals));
    return is_same ? 0 : device_copy(reducer->signals, signals, count * sizeof(*signals), err);
}

void cuda_reducer_destroy(struct cuda_reducer *reducer, struct scratch_pool *pool)
{
    if (reducer->summed)
        cudaEventDestroy(reducer->summed);
    cudaFree(reducer->arena.memory);
    scratch_release(pool, reducer->scratch);
    free(reducer);
}

struct reducer_task cuda_reducer_task(const struct batch_output *output, unsigned stream)
{
    struct cuda_reducer *reducer = output->reducer;
    const struct stream_buffers *buffers = &reducer->streams[stream];
    struct reducer_task task = {
        reducer,
        output->work,
        {.partials = buffers->partials, .max_partials = reducer->max_partials},
        reducer->is_mapped ? NULL : output->work.rows};
    task.work.signals = reducer->signals;
    task.work.counts = buffers->counts;
    task.work.counts_stride = (size_t)task.work.n_signals * task.work.n_channels;
    task.work.rows = task.host_rows ? buffers->rows : task.work.rows;
    task.shared = output->shared;
    if (task.shared.memory && task.shared.first_slot + task.work.n_rows <= task.shared.n_slots)
        task.work.rows = task.shared.memory + task.shared.first_slot * task.work.layout.bytes;
    return task;
}

int cuda_reducer_enqueue(struct reducer_task *task, const struct cuda_batch *batch,
                         struct error *err)
{
    struct cuda_reducer *reducer = task->reducer;
    struct reduction *work = &task->work;
    const struct carry *in = &reducer->carries[reducer->side],
                       *out = &reducer->carries[!reducer->side];
    reducer->side = !reducer->side;
    work->frame_weights = batch->frame_weights;
    task->buffers.spectra = batch->spectra;
    TRY_CUDA(cudaStreamWaitEvent, batch->stream, reducer->summed, 0);
    if (work->layout.packing == PACKING_ROWS)
        kernel_heads(work, (uint32_t *)work->counts, in->counts, out->counts, batch->stream);
    if (work->layout.products & PRODUCT_BIT(PRODUCT_IQ) && work->rows)
        kernel_iq(work, &batch->input, batch->stream);
    for (work->product = 0; work->product < PRODUCTS; work->product++) {
        task->buffers.carry_in = in->sums[work->product];
        task->buffers.carry_out = out->sums[work->product];
        if (work->layout.products & PRODUCT_BIT(work->product))
            kernel_reduce(work, &task->buffers, batch->stream);
    }
    TRY_CUDA(cudaEventRecord, reducer->summed, batch->stream);
    return status_cuda(cudaGetLastError(), "a kernel launch", err);
}

/* Rows that straddle the ring's end were made elsewhere. */
static int share_rows(const struct reducer_task *task, cudaStream_t stream, struct error *err)
{
    const struct shared_rows *shared = &task->shared;
    const struct reduction *work = &task->work;
    size_t bytes = work->layout.bytes, fitting = shared->n_slots - shared->first_slot;
    if (work->n_rows > fitting) {
        TRY_CUDA(cudaMemcpyAsync, shared->memory + shared->first_slot * bytes, work->rows,
                 fitting * bytes, cudaMemcpyDeviceToDevice, stream);
        TRY_CUDA(cudaMemcpyAsync, shared->memory, work->rows + fitting * bytes,
                 (work->n_rows - fitting) * bytes, cudaMemcpyDeviceToDevice, stream);
    }
    kernel_copy_heads(work, task->host_rows, stream);
    return status_cuda(cudaGetLastError(), "a kernel launch", err);
}

int cuda_reducer_download(const struct reducer_task *task, cudaStream_t stream, struct error *err)
{
    if (task->shared.memory)
        return share_rows(task, stream, err);
    if (task->host_rows)
        TRY_CUDA(cudaMemcpyAsync, task->host_rows, task->work.rows,
                 row_chunk_bytes(&task->work.layout, task->work.n_rows), cudaMemcpyDeviceToHost,
                 stream);
    return 0;
}
