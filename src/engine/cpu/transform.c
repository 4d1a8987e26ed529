#include "engine/cpu/transform.h"

#include "base/memory.h"
#include "engine/cpu/planner.h"
#include "engine/cpu/products.h"
#include "engine/cpu/unpack.h"

#include <stdlib.h>

enum {
    MAX_TASKS = MAX_OUTPUTS * PRODUCTS
};

/* One product of one output. Its sums are the carry, then a head and a tail for each slot: the
 * head for a part that continues a row, the tail for each later part in turn. */
struct task {
    const struct cpu_product *ops;
    unsigned output;
    enum product product;
    double *sums;
    size_t sums_bytes;
};

struct transform {
    struct recipe recipe;
    fftwf_plan plan;
    bool needs_every_frame; /* even those that stay out of the statistics */
    float *weights;
    struct {
        float *frame, *spectrum;
    } workers[MAX_THREADS];
    struct task tasks[MAX_TASKS];
    unsigned n_tasks;
    uint8_t *memory;
    size_t memory_bytes;
};

/* A task's way through one batch. */
struct progress {
    struct reduction work;
    uint32_t part, part_end;
    double *sums;
};

static void *carve(struct transform *transform, size_t bytes)
{
    size_t at = transform->memory_bytes;
    /* The odd step keeps equal offsets in different arrays out of each other's cache sets. */
    transform->memory_bytes += round_up(bytes, 64) + 320;
    return transform->memory ? transform->memory + at : NULL;
}

/* With no memory yet, this only adds up the size. */
static void lay_out(struct transform *transform, const struct engine_shape *shape,
                    unsigned n_workers, unsigned n_slots)
{
    size_t frame_bytes = (shape->is_complex ? 2 : 1) * sizeof(float) * shape->size;
    transform->memory_bytes = transform->n_tasks = 0;
    transform->weights = carve(transform, frame_bytes);
    for (unsigned i = 0; i < n_workers; i++) {
        transform->workers[i].frame = carve(transform, frame_bytes);
        transform->workers[i].spectrum = carve(transform, sizeof(fftwf_complex) * shape->bins);
    }
    for (unsigned output = 0; output < shape->n_outputs; output++) {
        transform->needs_every_frame |= products_are_per_frame(shape->layouts[output].products);
        for (enum product product = 0; product < PRODUCTS; product++) {
            if (!(shape->layouts[output].products & PRODUCT_BIT(product)))
                continue;
            const struct cpu_product *ops = cpu_product_for(product);
            size_t bytes =
                round_up(sizeof(double) * ops->sums * shape->n_signals * shape->bins, 64);
            transform->tasks[transform->n_tasks++] = (struct task){
                ops, output, product, carve(transform, (1 + 2 * (size_t)n_slots) * bytes), bytes};
        }
    }
}

size_t transform_bytes(const struct engine_shape *shape, unsigned n_workers, unsigned n_slots)
{
    struct transform blank = {0};
    lay_out(&blank, shape, n_workers, n_slots);
    /* FFTW ends the process if its own tables find no room, so they are allowed for generously. */
    return blank.memory_bytes + (2 + (size_t)n_workers) * 2 * sizeof(fftwf_complex) * shape->size;
}

struct transform *transform_create(const struct engine_shape *shape, unsigned n_workers,
                                   unsigned n_slots)
{
    struct transform *transform = memory_new(1, sizeof(*transform));
    lay_out(transform, shape, n_workers, n_slots);
    transform->memory = memory_map(transform->memory_bytes);
    if (!transform->memory) {
        free(transform);
        return NULL;
    }
    lay_out(transform, shape, n_workers, n_slots);

    transform->plan = planner_plan((int)shape->size, shape->is_complex, transform->workers[0].frame,
                                   (fftwf_complex *)transform->workers[0].spectrum);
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

void transform_tune(struct transform *transform, const struct recipe *recipe)
{
    transform->recipe = *recipe;
    transform->recipe.weights = NULL;
    float *weight = transform->weights;
    for (size_t n = 0; n < recipe->shape.size; n++) {
        *weight++ = recipe->weights[n];
        if (recipe->shape.is_complex)
            *weight++ = recipe->layout.conjugate ? -recipe->weights[n] : recipe->weights[n];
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
        engine_reduction(&transform->recipe.shape, batch, task->output, task->product);
    work.scales = transform->recipe.scales;
    return work;
}

static void begin_part(const struct task *task, unsigned slot, struct progress *progress)
{
    progress->part_end = reduction_part_begin(&progress->work, progress->part + 1);
    progress->sums = slot_sums(task, slot, progress->part == 0 && progress->work.carried);
    memset(progress->sums, 0, task->sums_bytes);
}

static void end_part(const struct task *task, unsigned slot, struct progress *progress)
{
    const struct reduction *work = &progress->work;
    if (progress->part < work->n_rows && (progress->part > 0 || !work->carried) && work->values)
        task->ops->finish(work, progress->part, progress->sums);
    if (++progress->part < work->n_parts)
        begin_part(task, slot, progress);
}

static const float *make_spectrum(const struct transform *transform,
                                  const struct timeline *timeline, unsigned worker,
                                  const struct batch *batch, uint32_t frame, uint32_t signal)
{
    const struct recipe *recipe = &transform->recipe;
    float *samples = transform->workers[worker].frame,
          *spectrum = transform->workers[worker].spectrum;
    int64_t offset = frame * recipe->hop;
    unpack_frame(timeline, recipe, transform->weights, signal, batch->first_sample + offset,
                 samples);
    if (batch->mask)
        unpack_blank(recipe, batch->mask + recipe->signals[signal].lane * batch->mask_words,
                     (size_t)offset, samples);
    if (recipe->shape.is_complex)
        fftwf_execute_dft(transform->plan, (fftwf_complex *)samples, (fftwf_complex *)spectrum);
    else
        fftwf_execute_dft_r2c(transform->plan, samples, (fftwf_complex *)spectrum);
    return spectrum;
}

void transform_run(struct transform *transform, const struct timeline *timeline, unsigned worker,
                   unsigned slot, const struct batch *batch)
{
    const struct task *tasks = transform->tasks;
    const unsigned n_tasks = transform->n_tasks;
    uint32_t n_signals = transform->recipe.shape.n_signals;
    struct progress progress[MAX_TASKS];
    for (unsigned i = 0; i < n_tasks; i++) {
        progress[i] = (struct progress){.work = task_work(transform, &tasks[i], batch)};
        begin_part(&tasks[i], slot, &progress[i]);
    }

    for (uint32_t frame = 0; frame < batch->n_frames; frame++) {
        for (uint32_t signal = 0; signal < n_signals; signal++) {
            if (batch->gains && batch->gains[(size_t)frame * n_signals + signal] == 0 &&
                !transform->needs_every_frame)
                continue;
            const float *spectrum =
                make_spectrum(transform, timeline, worker, batch, frame, signal);
            for (unsigned i = 0; i < n_tasks; i++)
                tasks[i].ops->take(&progress[i].work, frame, signal, spectrum, progress[i].sums);
        }
        for (unsigned i = 0; i < n_tasks; i++)
            if (tasks[i].ops->sums && frame + 1 == progress[i].part_end)
                end_part(&tasks[i], slot, &progress[i]);
    }
}

void transform_join(struct transform *transform, unsigned slot, const struct batch *batch)
{
    for (struct task *task = transform->tasks; task < transform->tasks + transform->n_tasks;
         task++) {
        struct reduction work = task_work(transform, task, batch);
        if (!task->ops->sums || !work.n_parts)
            continue;
        if (work.carried)
            task->ops->merge(&work, slot_sums(task, slot, true), task->sums);
        if (work.carried && work.n_rows && work.values)
            task->ops->finish(&work, 0, task->sums);
        if (work.n_parts > work.n_rows && (work.n_rows || !work.carried))
            memcpy(task->sums, slot_sums(task, slot, false), task->sums_bytes);
    }
}
