#include "engine/cpu/transform.h"

#include "base/memory.h"
#include "engine/cpu/planner.h"
#include "engine/cpu/reduce.h"
#include "engine/cpu/unpack.h"

#include <stdlib.h>

enum {
    MAX_TASKS = MAX_OUTPUTS * PRODUCTS
};

/* One product of one output. `sums` holds the sums carried between batches, then a head and a tail
 * set for each slot. The head is for a part that continues a row from an earlier batch, and the
 * tail is reused for every other part. */
struct task {
    unsigned output;
    enum product product;
    double *sums;
    size_t sums_bytes;
};

struct transform {
    struct engine_params params;
    fftwf_plan plan;
    bool needs_every_frame; /* even frames of weight 0 are transformed */
    float *weights;
    struct worker_buffers {
        float *frame, *tap, *spectra;
    } workers[MAX_THREADS];
    /* Floats from one signal's spectrum to the next. It is 0, so that all signals reuse one buffer,
     * unless a pair product needs them together. */
    size_t spectrum_stride;
    struct task tasks[MAX_TASKS];
    unsigned n_tasks;
    uint8_t *memory;
    size_t memory_bytes;
};

/* A task's progress through one batch. */
struct progress {
    struct reduction work;
    uint32_t skipped, part, part_end;
    double *sums;
};

static void *suballocate(struct transform *transform, size_t bytes)
{
    size_t at = transform->memory_bytes;
    /* The extra 320 bytes keep equal offsets in different arrays out of the same cache set. */
    transform->memory_bytes += round_up(bytes, 64) + 320;
    return transform->memory ? transform->memory + at : NULL;
}

/* Divides `memory` among the buffers. While `memory` is NULL, this only computes memory_bytes. */
static void assign_buffers(struct transform *transform, const struct engine_shape *shape,
                           unsigned n_workers, unsigned n_slots)
{
    size_t frame_bytes = (shape->is_complex ? 2 : 1) * sizeof(float) * shape->size;
    transform->memory_bytes = transform->n_tasks = 0;
    size_t spectrum_bytes = round_up(sizeof(fftwf_complex) * shape->bins, 64), n_spectra = 1;
    for (unsigned output = 0; output < shape->n_outputs; output++)
        n_spectra = shape->layouts[output].products & PAIR_PRODUCTS ? shape->n_signals : n_spectra;
    transform->spectrum_stride = n_spectra > 1 ? spectrum_bytes / sizeof(float) : 0;
    transform->weights = suballocate(transform, shape->taps * frame_bytes);
    for (unsigned i = 0; i < n_workers; i++) {
        transform->workers[i].frame = suballocate(transform, frame_bytes);
        transform->workers[i].tap = suballocate(transform, shape->taps > 1 ? frame_bytes : 0);
        transform->workers[i].spectra = suballocate(transform, n_spectra * spectrum_bytes);
    }
    for (unsigned output = 0; output < shape->n_outputs; output++) {
        transform->needs_every_frame |= products_are_per_frame(shape->layouts[output].products);
        for (enum product product = 0; product < PRODUCTS; product++) {
            if (!(shape->layouts[output].products & PRODUCT_BIT(product)))
                continue;
            size_t bytes = round_up(sizeof(double) * reduce_sums(product, shape->n_signals,
                                                                 shape->layouts[output].bins),
                                    64);
            transform->tasks[transform->n_tasks++] = (struct task){
                output, product, suballocate(transform, (1 + 2 * (size_t)n_slots) * bytes), bytes};
        }
    }
}

size_t transform_bytes(const struct engine_shape *shape, unsigned n_workers, unsigned n_slots)
{
    struct transform sizing = {0};
    assign_buffers(&sizing, shape, n_workers, n_slots);
    /* FFTW aborts the process if it cannot allocate its own tables, so allow generously for
     * them. */
    return sizing.memory_bytes + (2 + (size_t)n_workers) * 2 * sizeof(fftwf_complex) * shape->size;
}

struct transform *transform_create(const struct engine_shape *shape, unsigned n_workers,
                                   unsigned n_slots)
{
    struct transform *transform = memory_new(1, sizeof(*transform));
    assign_buffers(transform, shape, n_workers, n_slots);
    transform->memory = memory_map(transform->memory_bytes);
    if (!transform->memory) {
        free(transform);
        return NULL;
    }
    assign_buffers(transform, shape, n_workers, n_slots);

    transform->plan = planner_plan((int)shape->size, shape->is_complex, transform->workers[0].frame,
                                   (fftwf_complex *)transform->workers[0].spectra);
    return transform;
}

void transform_destroy(struct transform *transform)
{
    if (!transform)
        return;
    fftwf_destroy_plan(transform->plan);
    memory_unmap(transform->memory, transform->memory_bytes);
    free(transform);
}

void transform_set_params(struct transform *transform, const struct engine_params *params)
{
    transform->params = *params;
    transform->params.weights = NULL;
    float *weight = transform->weights;
    for (int64_t n = 0; n < engine_span(&params->shape); n++) {
        *weight++ = params->weights[n];
        if (params->shape.is_complex)
            *weight++ = params->layout.conjugate ? -params->weights[n] : params->weights[n];
    }
}

static double *slot_sums(const struct task *task, unsigned slot, bool is_head)
{
    return task->sums +
           (2 * (size_t)slot + (is_head ? 1 : 2)) * (task->sums_bytes / sizeof(double));
}

static struct reduction task_work(const struct transform *transform, const struct task *task,
                                  const struct batch *batch)
{
    struct reduction work =
        engine_reduction(&transform->params.shape, batch, task->output, task->product);
    work.scales = transform->params.scales;
    return work;
}

static void begin_part(const struct task *task, unsigned slot, struct progress *progress)
{
    progress->part_end = reduction_part_begin(&progress->work, progress->part + 1);
    progress->sums = slot_sums(task, slot, progress->part == 0 && progress->work.carried);
    reduce_begin(&progress->work, progress->sums);
}

static void end_part(const struct task *task, unsigned slot, struct progress *progress)
{
    const struct reduction *work = &progress->work;
    if (progress->part < work->n_rows && (progress->part > 0 || !work->carried) && work->rows)
        reduce_finish(work, progress->part, progress->sums);
    if (++progress->part < work->n_parts)
        begin_part(task, slot, progress);
}

static void make_spectrum(const struct transform *transform, const struct sample_ring *sample_ring,
                          const struct worker_buffers *buffers, const struct batch *batch,
                          uint32_t frame, uint32_t signal)
{
    const struct engine_params *params = &transform->params;
    size_t floats = (params->shape.is_complex ? 2 : 1) * (size_t)params->shape.size;
    for (uint32_t tap = 0; tap < params->shape.taps; tap++) {
        int64_t offset = frame * params->hop + (int64_t)tap * params->shape.size;
        float *samples = tap ? buffers->tap : buffers->frame;
        unpack_frame(sample_ring, params, transform->weights + tap * floats, signal,
                     batch->first_sample + offset, samples);
        if (batch->mask)
            unpack_zero_missing(params,
                                batch->mask + params->signals[signal].substream * batch->mask_words,
                                (size_t)offset, samples);
        if (tap)
            unpack_fold(samples, buffers->frame, floats);
    }
    fftwf_complex *spectrum =
        (fftwf_complex *)(buffers->spectra + signal * transform->spectrum_stride);
    if (params->shape.is_complex)
        fftwf_execute_dft(transform->plan, (fftwf_complex *)buffers->frame, spectrum);
    else
        fftwf_execute_dft_r2c(transform->plan, buffers->frame, spectrum);
}

static bool takes_frame(const struct progress *progress, uint32_t frame)
{
    return frame >= progress->skipped && frame - progress->skipped < progress->work.n_frames;
}

void transform_run(struct transform *transform, const struct sample_ring *sample_ring,
                   unsigned worker, unsigned slot, const struct batch *batch)
{
    const struct task *tasks = transform->tasks;
    const struct worker_buffers *buffers = &transform->workers[worker];
    const unsigned n_tasks = transform->n_tasks;
    uint32_t n_signals = transform->params.shape.n_signals;
    struct progress progress[MAX_TASKS];
    for (unsigned i = 0; i < n_tasks; i++) {
        progress[i] = (struct progress){task_work(transform, &tasks[i], batch),
                                        batch->outputs[tasks[i].output].skipped};
        if (progress[i].work.n_parts)
            begin_part(&tasks[i], slot, &progress[i]);
    }

    for (uint32_t frame = 0; frame < batch->n_frames; frame++) {
        for (uint32_t signal = 0; signal < n_signals; signal++) {
            if (batch->frame_weights &&
                batch->frame_weights[(size_t)frame * n_signals + signal] == 0 &&
                !transform->needs_every_frame)
                continue;
            make_spectrum(transform, sample_ring, buffers, batch, frame, signal);
            for (struct progress *at = progress; at < progress + n_tasks; at++)
                if (takes_frame(at, frame) && !statistic_is_of_pairs(at->work.product))
                    reduce_signal(&at->work, frame - at->skipped, signal,
                                  buffers->spectra + signal * transform->spectrum_stride, at->sums);
        }
        for (struct progress *at = progress; at < progress + n_tasks; at++) {
            if (!takes_frame(at, frame) || at->work.product == PRODUCT_COMPLEX)
                continue;
            if (statistic_is_of_pairs(at->work.product))
                reduce_pairs(&at->work, frame - at->skipped, buffers->spectra,
                             transform->spectrum_stride, at->sums);
            if (frame - at->skipped + 1 == at->part_end)
                end_part(&tasks[at - progress], slot, at);
        }
    }
}

void transform_join(struct transform *transform, unsigned slot, const struct batch *batch)
{
    for (struct task *task = transform->tasks; task < transform->tasks + transform->n_tasks;
         task++) {
        struct reduction work = task_work(transform, task, batch);
        if (!task->sums_bytes || !work.n_parts)
            continue;
        if (work.carried)
            reduce_merge(&work, slot_sums(task, slot, true), task->sums);
        if (work.carried && work.n_rows && work.rows)
            reduce_finish(&work, 0, task->sums);
        if (work.n_parts > work.n_rows && (work.n_rows || !work.carried))
            memcpy(task->sums, slot_sums(task, slot, false), task->sums_bytes);
    }
}
