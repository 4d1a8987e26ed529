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

static void unplan(struct compute *compute, bool keeps_ffts)
{
    for (unsigned i = 0; i < compute->n_streams && !keeps_ffts; i++)
        fft_close(&compute->streams[i].fft);
    cudaFree(compute->memory);
    compute->memory = NULL;
    compute->is_planned = false;
}

void compute_close(struct compute *compute)
{
    unplan(compute, false);
    for (unsigned i = 0; i < compute->n_streams; i++)
        cudaStreamDestroy(compute->streams[i].stream);
}

static void *carve(struct compute *compute, size_t bytes)
{
    size_t at = compute->memory_bytes;
    compute->memory_bytes += round_up(bytes, 512);
    return compute->memory ? compute->memory + at : NULL;
}

/* With no memory yet, this only adds up the size. */
static void lay_out(struct compute *compute)
{
    const struct engine_shape *shape = &compute->shape;
    size_t max_partials = 0;
    compute->memory_bytes = 0;
    compute->weights = carve(compute, sizeof(float) * shape->taps * shape->size);
    compute->signals = carve(compute, sizeof(uint2) * shape->n_signals);
    compute->scales = carve(compute, sizeof(double) * shape->n_signals);
    compute->validity = carve(compute, compute->n_slots * shape->validity_bytes);
    for (unsigned output = 0; output < shape->n_outputs; output++) {
        for (enum product product = 0; product < PRODUCTS; product++) {
            bool is_made = shape->layouts[output].products & PRODUCT_BIT(product);
            size_t elements = (size_t)statistic_baselines(product, shape->n_signals) *
                              shape->layouts[output].bins;
            size_t sums = is_made ? statistic_sums(product) * elements : 0;
            max_partials =
                MAX(max_partials, sums * kernel_partial_sets(shape->max_frames, elements));
            for (int side = 0; side < 2; side++)
                compute->carries[output][product][side] = carve(compute, sizeof(double) * sums);
        }
    }

    for (struct stream_state *on = compute->streams; on < compute->streams + compute->n_streams;
         on++) {
        size_t spectra_bytes = sizeof(float2) * shape->n_signals * shape->bins * shape->max_frames;
        on->spectra = carve(compute, spectra_bytes);
        on->frames = shape->is_complex ? on->spectra : carve(compute, spectra_bytes);
        on->partials = carve(compute, sizeof(double) * max_partials);
        for (unsigned output = 0; output < shape->n_outputs && !compute->is_mapped; output++)
            on->rows[output] =
                carve(compute, shape->layouts[output].bytes * shape->max_rows[output]);
    }
}

size_t compute_bytes(const struct compute *compute, const struct engine_shape *shape)
{
    struct compute blank = {
        .is_mapped = compute->is_mapped,
        .n_streams = compute->n_streams,
        .n_slots = compute->n_slots,
        .shape = *shape,
    };
    lay_out(&blank);
    return blank.memory_bytes + compute->n_streams * fft_bytes(shape);
}

static int plan(struct compute *compute, const struct engine_shape *shape, struct error *err)
{
    /* A band's bins change with the tuning, and that must not cost new FFT plans. */
    bool keeps_ffts = compute->is_planned && engine_ffts_equal(&compute->shape, shape);
    unplan(compute, keeps_ffts);
    compute->shape = *shape;
    lay_out(compute);
    TRY_CUDA(cudaMalloc, (void **)&compute->memory, compute->memory_bytes);
    TRY_CUDA(cudaMemset, compute->memory, 0, compute->memory_bytes);
    TRY_CUDA(cudaStreamSynchronize, 0);
    lay_out(compute);
    for (struct stream_state *on = compute->streams;
         on < compute->streams + compute->n_streams && !keeps_ffts; on++) {
        if (fft_open(&on->fft, shape, on->stream, err) < 0)
            return -1;
        /* A plan's first run loads its kernels, which must not happen while packets arrive. */
        for (unsigned i = 0; i < on->fft.n_plans; i++)
            if (fft_run(&on->fft, on->frames, on->spectra, on->fft.plans[i].frames, err) < 0)
                return -1;
    }
    compute->is_planned = true;
    return 0;
}

int compute_prepare(struct compute *compute, const struct engine_params *params, struct error *err)
{
    const struct engine_shape *shape = &params->shape;
    if ((!compute->is_planned || !engine_shape_equal(&compute->shape, shape)) &&
        plan(compute, shape, err) < 0)
        return -1;
    compute->layout = params->layout;
    compute->hop = params->hop;
    TRY_CUDA(cudaMemcpy, compute->weights, params->weights,
             sizeof(float) * shape->taps * shape->size, cudaMemcpyHostToDevice);
    TRY_CUDA(cudaMemcpy, compute->signals, params->signals, sizeof(uint2) * shape->n_signals,
             cudaMemcpyHostToDevice);
    TRY_CUDA(cudaMemcpy, compute->scales, params->scales, sizeof(double) * shape->n_signals,
             cudaMemcpyHostToDevice);
    /* A copy from pageable memory may return before it lands, and our streams would not wait. */
    return status_cuda(cudaDeviceSynchronize(), "planning", err);
}

uint8_t *compute_validity(const struct compute *compute, unsigned slot)
{
    return compute->validity + slot * compute->shape.validity_bytes;
}

static const void *on_device(const struct compute *compute, unsigned slot,
                             const struct batch *batch, const void *note)
{
    return note ? compute_validity(compute, slot) + ((const uint8_t *)note - batch->validity)
                : NULL;
}

static void reduce_output(struct compute *compute, const struct stream_state *on, unsigned slot,
                          const struct batch *batch, unsigned output, cudaEvent_t previous)
{
    const struct row_layout *layout = &compute->shape.layouts[output];
    unsigned side = compute->carry_side[output];
    compute->carry_side[output] = !side;
    for (enum product product = 0; product < PRODUCTS; product++) {
        if (!(layout->products & PRODUCT_BIT(product)))
            continue;
        struct reduction work = engine_reduction(&compute->shape, batch, output, product);
        work.frame_weights = on_device(compute, slot, batch, work.frame_weights);
        work.counts = on_device(compute, slot, batch, work.counts);
        work.scales = compute->scales;
        if (work.rows && !compute->is_mapped)
            work.rows = on->rows[output];
        struct reduction_buffers buffers = {
            .spectra = on->spectra +
                       (size_t)batch->outputs[output].skipped * work.n_signals * work.all_bins,
            .partials = on->partials,
            .carry_in = compute->carries[output][product][side],
            .carry_out = compute->carries[output][product][!side],
            .carry_ready = previous,
        };
        kernel_reduce(&work, &buffers, on->stream);
    }
}

int compute_batch(struct compute *compute, struct stream_state *on,
                  struct device_sample_ring sample_ring, unsigned slot, const struct batch *batch,
                  cudaEvent_t previous, struct error *err)
{
    if (batch->n_frames) {
        struct unpacking unpacking = {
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
            .frames = on->frames,
        };
        (unpacking.taps > 1 ? kernel_filter : kernel_unpack)(&unpacking, on->stream);
        if (fft_run(&on->fft, on->frames, on->spectra, batch->n_frames, err) < 0)
            return -1;
    }
    for (unsigned output = 0; output < compute->shape.n_outputs; output++)
        if (batch->outputs[output].n_parts)
            reduce_output(compute, on, slot, batch, output, previous);
    /* Also where no sum was touched, so that the next batch waits for all before it. */
    TRY_CUDA(cudaStreamWaitEvent, on->stream, previous, 0);
    return status_cuda(cudaGetLastError(), "a kernel launch", err);
}

int compute_download(const struct compute *compute, const struct stream_state *on,
                     const struct batch *batch, struct error *err)
{
    int copies = 0;
    for (unsigned output = 0; output < compute->shape.n_outputs && !compute->is_mapped; output++) {
        const struct batch_output *rows = &batch->outputs[output];
        if (!rows->rows)
            continue;
        TRY_CUDA(cudaMemcpyAsync, rows->rows, on->rows[output],
                 rows->n_rows * compute->shape.layouts[output].bytes, cudaMemcpyDeviceToHost,
                 on->stream);
        copies++;
    }
    return copies;
}
