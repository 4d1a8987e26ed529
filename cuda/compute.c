#include "compute.h"

#include "status.h"

int compute_open(struct compute *compute, unsigned n_streams, unsigned n_slots, bool is_mapped,
                 struct error *err)
{
    compute->is_mapped = is_mapped;
    compute->n_slots = n_slots;
    for (; compute->n_streams < n_streams; compute->n_streams++)
        TRY_CUDA(cudaStreamCreateWithFlags, &compute->streams[compute->n_streams].stream,
                 cudaStreamNonBlocking);
    cudaError_t (*const loaders[])(void) = {kernel_load_unpack, kernel_load_filter,
                                            kernel_load_reduce};
    for (size_t i = 0; i < COUNT_OF(loaders); i++)
        if (status_cuda(loaders[i](), "loading the kernels", err) < 0)
            return -1;
    return 0;
}

static void free_plans(struct compute *compute, bool keeps_ffts)
{
    for (unsigned i = 0; i < compute->n_streams && !keeps_ffts; i++)
        fft_close(&compute->streams[i].fft);
    cudaFree(compute->memory);
    compute->memory = NULL;
    compute->is_planned = false;
}

void compute_close(struct compute *compute)
{
    free_plans(compute, false);
    for (unsigned i = 0; i < compute->n_streams; i++)
        cudaStreamDestroy(compute->streams[i].stream);
}

static void *suballocate(struct compute *compute, size_t bytes)
{
    size_t at = compute->memory_bytes;
    compute->memory_bytes += round_up(bytes, 512);
    return compute->memory ? compute->memory + at : NULL;
}

/* Divides `memory` among the buffers. While `memory` is NULL, this only computes memory_bytes. */
static void assign_buffers(struct compute *compute)
{
    const struct engine_shape *shape = &compute->shape;
    size_t fused_sets = compute->is_fused ? shape->max_frames / FUSED_MIN_FRAMES + 2 : 0;
    compute->memory_bytes = compute->max_partials = 0;
    compute->weights = suballocate(compute, sizeof(float) * shape->taps * shape->size);
    compute->signals = suballocate(compute, sizeof(uint2) * shape->n_signals);
    compute->scales = suballocate(compute, sizeof(double) * shape->n_signals);
    compute->validity = suballocate(compute, compute->n_slots * shape->validity_bytes);
    for (unsigned output = 0; output < shape->n_outputs; output++) {
        for (enum product product = 0; product < PRODUCTS; product++) {
            bool is_made = shape->layouts[output].products & PRODUCT_BIT(product);
            size_t elements = (size_t)statistic_baselines(product, shape->n_signals) *
                              shape->layouts[output].bins;
            size_t sums = is_made ? statistic_sums(product) * elements : 0;
            size_t sets = MAX(kernel_partial_sets(shape->max_frames, elements),
                              product == PRODUCT_POWER ? fused_sets : 0);
            compute->max_partials = MAX(compute->max_partials, sums * sets);
            for (int side = 0; side < 2; side++)
                compute->carries[output][product][side] =
                    suballocate(compute, sizeof(double) * sums);
        }
    }

    for (struct stream_state *state = compute->streams;
         state < compute->streams + compute->n_streams; state++) {
        size_t spectra_bytes = sizeof(float2) * shape->n_signals * shape->bins * shape->max_frames;
        state->spectra = suballocate(compute, spectra_bytes);
        state->frames = shape->is_complex ? state->spectra : suballocate(compute, spectra_bytes);
        state->partials = suballocate(compute, sizeof(double) * compute->max_partials);
        for (unsigned output = 0; output < shape->n_outputs && !compute->is_mapped; output++)
            state->rows[output] =
                suballocate(compute, shape->layouts[output].bytes * shape->max_rows[output]);
    }
}

size_t compute_bytes(const struct compute *compute, const struct engine_shape *shape)
{
    struct compute sizing = {
        .is_mapped = compute->is_mapped,
        .n_streams = compute->n_streams,
        .n_slots = compute->n_slots,
        .is_fused = kernel_load_fused(shape->size, shape->is_complex),
        .shape = *shape,
    };
    assign_buffers(&sizing);
    return sizing.memory_bytes + (sizing.is_fused ? 0 : compute->n_streams * fft_bytes(shape));
}

static int make_plans(struct compute *compute, const struct engine_shape *shape, struct error *err)
{
    /* Retuning can change the number of bins in an output's band, which must not cost new FFT
     * plans. */
    bool keeps_ffts = compute->is_planned && engine_ffts_equal(&compute->shape, shape);
    free_plans(compute, keeps_ffts);
    compute->shape = *shape;
    compute->is_fused = kernel_load_fused(shape->size, shape->is_complex);
    assign_buffers(compute);
    TRY_CUDA(cudaMalloc, (void **)&compute->memory, compute->memory_bytes);
    TRY_CUDA(cudaMemset, compute->memory, 0, compute->memory_bytes);
    TRY_CUDA(cudaStreamSynchronize, 0);
    assign_buffers(compute);
    for (struct stream_state *state = compute->streams;
         state < compute->streams + compute->n_streams && !keeps_ffts && !compute->is_fused;
         state++) {
        if (fft_open(&state->fft, shape, state->stream, err) < 0)
            return -1;
        /* A plan's first run loads its kernels, which must not happen while packets arrive. */
        for (unsigned i = 0; i < state->fft.n_plans; i++)
            if (fft_run(&state->fft, state->frames, state->spectra, state->fft.plans[i].frames,
                        err) < 0)
                return -1;
    }
    compute->is_planned = true;
    return 0;
}

int compute_prepare(struct compute *compute, const struct engine_params *params, struct error *err)
{
    const struct engine_shape *shape = &params->shape;
    if ((!compute->is_planned || !engine_shape_equal(&compute->shape, shape)) &&
        make_plans(compute, shape, err) < 0)
        return -1;
    compute->layout = params->layout;
    compute->hop = params->hop;
    TRY_CUDA(cudaMemcpy, compute->weights, params->weights,
             sizeof(float) * shape->taps * shape->size, cudaMemcpyHostToDevice);
    TRY_CUDA(cudaMemcpy, compute->signals, params->signals, sizeof(uint2) * shape->n_signals,
             cudaMemcpyHostToDevice);
    TRY_CUDA(cudaMemcpy, compute->scales, params->scales, sizeof(double) * shape->n_signals,
             cudaMemcpyHostToDevice);
    /* A copy from pageable memory may return before it completes, and our non-blocking streams
     * would not wait for it. */
    return status_cuda(cudaDeviceSynchronize(), "planning", err);
}

uint8_t *compute_validity(const struct compute *compute, unsigned slot)
{
    return compute->validity + slot * compute->shape.validity_bytes;
}

/* Translates a pointer into the batch's validity data on the host to the GPU's copy. */
static const void *on_device(const struct compute *compute, unsigned slot,
                             const struct batch *batch, const void *host_pointer)
{
    return host_pointer
               ? compute_validity(compute, slot) + ((const uint8_t *)host_pointer - batch->validity)
               : NULL;
}

/* One product of one output, over one batch. */
struct task {
    struct reduction work;
    struct reduction_buffers buffers;
    uint32_t skipped;
};

/* Lists the batch's tasks, and returns their number. */
static unsigned list_tasks(struct compute *compute, const struct stream_state *state, unsigned slot,
                           const struct batch *batch, cudaEvent_t previous, struct task *tasks)
{
    unsigned count = 0;
    for (unsigned output = 0; output < compute->shape.n_outputs; output++) {
        if (!batch->outputs[output].n_parts)
            continue;
        uint32_t skipped = batch->outputs[output].skipped;
        unsigned side = compute->carry_side[output];
        compute->carry_side[output] = !side;
        for (enum product product = 0; product < PRODUCTS; product++) {
            if (!(compute->shape.layouts[output].products & PRODUCT_BIT(product)))
                continue;
            struct reduction work = engine_reduction(&compute->shape, batch, output, product);
            work.frame_weights = on_device(compute, slot, batch, work.frame_weights);
            work.counts = on_device(compute, slot, batch, work.counts);
            work.scales = compute->scales;
            if (work.rows && !compute->is_mapped)
                work.rows = state->rows[output];
            struct reduction_buffers buffers = {
                .spectra = state->spectra + (size_t)skipped * work.n_signals * work.all_bins,
                .partials = state->partials,
                .max_partials = compute->max_partials,
                .carry_in = compute->carries[output][product][side],
                .carry_out = compute->carries[output][product][!side],
                .carry_ready = previous,
            };
            tasks[count++] = (struct task){work, buffers, skipped};
        }
    }
    return count;
}

/* Queues the kernels that make the batch's spectra. If the batch has `only` one task, they may make
 * its partial sums instead. */
static int transform(const struct compute *compute, const struct stream_state *state,
                     const struct unpacking *input, struct task *only, struct error *err)
{
    if (!compute->is_fused) {
        kernel_frames(input, state->stream);
        return fft_run(&state->fft, state->frames, state->spectra, input->n_frames, err);
    }
    if (!only || only->work.product != PRODUCT_POWER ||
        !kernel_fused_power(input, &only->work, only->skipped, &only->buffers, state->stream))
        kernel_fused_spectra(input, state->spectra, state->stream);
    return 0;
}

int compute_batch(struct compute *compute, struct stream_state *state,
                  struct device_sample_ring sample_ring, unsigned slot, const struct batch *batch,
                  cudaEvent_t previous, struct error *err)
{
    struct task tasks[MAX_OUTPUTS * PRODUCTS];
    unsigned n_tasks = list_tasks(compute, state, slot, batch, previous, tasks);
    struct unpacking input = {
        .sample_ring = sample_ring,
        .layout = compute->layout,
        .signals = compute->signals,
        .weights = compute->weights,
        .mask = on_device(compute, slot, batch, batch->mask),
        .mask_words = batch->mask_words,
        .first_sample = batch->first_sample,
        .hop = compute->hop,
        .size = compute->shape.size,
        .taps = compute->shape.taps,
        .n_frames = batch->n_frames,
        .n_signals = compute->shape.n_signals,
        .frames = state->frames,
    };
    if (batch->n_frames && transform(compute, state, &input, n_tasks == 1 ? tasks : NULL, err) < 0)
        return -1;
    for (unsigned i = 0; i < n_tasks; i++)
        kernel_reduce(&tasks[i].work, &tasks[i].buffers, state->stream);
    /* Wait even if no sums were touched, so that this batch's completion implies that of all
     * earlier batches. The next batch relies on that. */
    TRY_CUDA(cudaStreamWaitEvent, state->stream, previous, 0);
    return status_cuda(cudaGetLastError(), "a kernel launch", err);
}

int compute_download(const struct compute *compute, const struct stream_state *state,
                     const struct batch *batch, struct error *err)
{
    int copies = 0;
    for (unsigned output = 0; output < compute->shape.n_outputs && !compute->is_mapped; output++) {
        const struct batch_output *rows = &batch->outputs[output];
        if (!rows->rows)
            continue;
        TRY_CUDA(cudaMemcpyAsync, rows->rows, state->rows[output],
                 rows->n_rows * compute->shape.layouts[output].bytes, cudaMemcpyDeviceToHost,
                 state->stream);
        copies++;
    }
    return copies;
}
