#include "engine/cpu/transform.h"

#include "base/memory.h"
#include "engine/cpu/channels.h"
#include "engine/cpu/iq.h"
#include "engine/cpu/reducer.h"
#include "engine/cpu/tuner.h"

#include <stdlib.h>

static const struct cpu_step *const all_steps[STEPS] = {
#define STEP(name, condition) &cpu_step_##name,
#include "engine/steps.def"
#undef STEP
};

struct cpu_transform {
    const struct transform_shape *shape;
    enum step steps[STEPS + 1];
    void *states[STEPS];
    float *weights[2]; /* for upright and for inverted signals, where there are such */
    double energy, sum;
    struct worker_buffers {
        float *samples, *spectrum, *frame_weights;
        float *channels; /* their spectra side by side, as [frame][signal][channel][bin] */
        void *scratch[STEPS];
    } workers[MAX_THREADS];
    struct arena arena;
};

static void assign_buffers(struct cpu_transform *transform, unsigned n_workers)
{
    const struct transform_shape *shape = transform->shape;
    struct arena *arena = &transform->arena;
    size_t frame_bytes = cpu_frame_floats(shape) * sizeof(float);
    arena->bytes = 0;
    shape_list_steps(shape, transform->steps);
    for (int inverted = 0; inverted < 2; inverted++) {
        bool is_needed = false;
        for (uint32_t i = 0; i < shape->n_signals; i++)
            is_needed |= (shape->signals[i].sign < 0) == inverted;
        transform->weights[inverted] =
            is_needed ? arena_take(arena, shape->taps * frame_bytes) : NULL;
    }
    for (struct worker_buffers *at = transform->workers; at < transform->workers + n_workers;
         at++) {
        at->samples = arena_take(arena, frame_bytes);
        at->spectrum = arena_take(arena, 2 * sizeof(float) * shape->bins);
        at->frame_weights = arena_take(arena, sizeof(float) * shape->max_frames * shape->n_signals);
        at->channels =
            arena_take(arena, 2 * sizeof(float) * shape->n_signals * shape->channel_bins *
                                  (shape->size > 1 ? 1 : channels_tile_frames(shape)));
        for (const enum step *step = transform->steps; *step != STEPS; step++)
            if (all_steps[*step]->scratch_bytes)
                at->scratch[*step] = arena_take(arena, all_steps[*step]->scratch_bytes(shape));
    }
}

size_t cpu_transform_bytes(const struct transform_shape *shape, unsigned n_workers)
{
    struct cpu_transform sizing = {shape};
    assign_buffers(&sizing, n_workers);
    /* FFTW aborts the process if it cannot allocate its own tables, so allow generously for
     * them. */
    return sizing.arena.bytes + (2 + (size_t)n_workers) * 4 * sizeof(float) * shape->size;
}

int cpu_transform_create(struct cpu_transform **out, const struct transform_shape *shape,
                         struct engine_window window, unsigned n_workers, struct error *err)
{
    struct cpu_transform *transform = memory_new(1, sizeof(*transform));
    *transform = (struct cpu_transform){shape, .energy = window.energy, .sum = window.sum};
    assign_buffers(transform, n_workers);
    transform->arena.memory = memory_map(transform->arena.bytes);
    int rc = transform->arena.memory
                 ? 0
                 : error_set(err, "no memory for the FFTs; lower fft.size or compute.threads");
    for (const enum step *step = transform->steps; *step != STEPS && rc == 0; step++)
        if (all_steps[*step]->create)
            rc = all_steps[*step]->create(&transform->states[*step], shape, err);
    if (rc < 0) {
        cpu_transform_destroy(transform);
        return -1;
    }
    assign_buffers(transform, n_workers);
    for (int inverted = 0; inverted < 2; inverted++)
        for (size_t i = 0;
             transform->weights[inverted] && i < shape->taps * cpu_frame_floats(shape); i++)
            transform->weights[inverted][i] =
                window.weights[shape->is_complex ? i / 2 : i] * (inverted && i % 2 ? -1.0F : 1.0F);
    *out = transform;
    return 0;
}

void cpu_transform_destroy(struct cpu_transform *transform)
{
    for (enum step step = 0; step < STEPS; step++)
        if (transform->states[step] && all_steps[step]->destroy)
            all_steps[step]->destroy(transform->states[step]);
    memory_unmap(transform->arena.memory, transform->arena.bytes);
    free(transform);
}

static void run_steps(const struct cpu_transform *transform, const struct worker_buffers *buffers,
                      struct cpu_frame *frame)
{
    frame->weight = 1;
    for (const enum step *step = transform->steps;
         *step != STEPS && (frame->weight != 0 || frame->batch->uses_lossy_frames); step++) {
        frame->scratch = buffers->scratch[*step];
        all_steps[*step]->run(transform->states[*step], frame);
    }
}

static void run_bare(const struct cpu_transform *transform, const struct worker_buffers *buffers,
                     struct cpu_frame frame)
{
    const struct batch *batch = frame.batch;
    struct transform_shape piece = *transform->shape;
    frame.shape = &piece;
    for (frame.offset = 0; frame.offset < batch->n_frames; frame.offset += BARE_PIECE) {
        piece.size = piece.length = MIN(batch->n_frames - frame.offset, BARE_PIECE);
        for (frame.signal = 0; frame.signal < piece.n_signals; frame.signal++) {
            run_steps(transform, buffers, &frame);
            for (unsigned i = 0; i < batch->n_outputs; i++)
                if (batch->outputs[i].work.rows)
                    iq_write(&batch->outputs[i].work, &frame, 0);
        }
    }
}

/* Puts the spectra of one frame's channels side by side, and sets their `weights`, if any. */
static void split_channels(const struct cpu_transform *transform,
                           const struct worker_buffers *buffers, struct cpu_frame frame,
                           uint32_t index, float *weights)
{
    const struct transform_shape *shape = transform->shape;
    size_t floats = 2 * (size_t)shape->channel_bins;
    frame.offset = (uint32_t)grid_offset(&frame.batch->grid, index);
    for (frame.signal = 0; frame.signal < shape->n_signals; frame.signal++) {
        frame.window.weights = transform->weights[shape->signals[frame.signal].sign < 0];
        run_steps(transform, buffers, &frame);
        if (weights)
            weights[(size_t)index * shape->n_signals + frame.signal] = frame.weight;
        memcpy(buffers->channels + frame.signal * floats,
               frame.spectrum + (shape->size - shape->channel_bins), floats * sizeof(float));
    }
}

static void run_channelised(const struct cpu_transform *transform,
                            const struct worker_buffers *buffers, struct cpu_frame frame,
                            struct reducer_pass *passes)
{
    const struct transform_shape *shape = transform->shape;
    struct reducer_pass *end = passes + frame.batch->n_outputs;
    float *weights =
        frame.batch->n_gaps || frame.may_hold_non_finite ? buffers->frame_weights : NULL;
    for (struct reducer_pass *pass = passes; pass < end; pass++)
        pass->work.frame_weights = weights;
    if (weights && shape->size == 1)
        channels_weigh(&frame, weights);
    struct cpu_frame wide = frame;
    for (uint32_t index = 0, made = 0; index < frame.batch->n_frames; index++) {
        if (index == made && shape->size > 1)
            split_channels(transform, buffers, frame, index, weights);
        if (index == made) {
            made +=
                shape->size > 1 ? 1 : channels_unpack(&frame, index, weights, buffers->channels);
            wide.spectrum = buffers->channels;
        }
        for (wide.signal = 0; wide.signal < shape->n_signals / shape->n_channels; wide.signal++) {
            for (struct reducer_pass *pass = passes; pass < end; pass++)
                cpu_reducer_add(pass, index, &wide);
            wide.spectrum += 2 * (size_t)shape->n_channels * shape->channel_bins;
        }
        for (struct reducer_pass *pass = passes; pass < end; pass++)
            cpu_reducer_end_frame(pass, index);
    }
}

void cpu_transform_run(const struct batch *batch, const struct ring_params *ring,
                       bool may_hold_non_finite, unsigned worker, unsigned slot)
{
    const struct cpu_transform *transform = batch->transform;
    const struct worker_buffers *buffers = &transform->workers[worker];
    const struct transform_shape *shape = transform->shape;
    struct reducer_pass passes[MAX_OUTPUTS], *end = passes + batch->n_outputs;
    for (unsigned i = 0; i < batch->n_outputs; i++)
        cpu_reducer_begin(&passes[i], &batch->outputs[i], buffers->frame_weights, worker, slot);

    struct cpu_frame frame = {shape,
                              ring,
                              batch,
                              may_hold_non_finite,
                              {NULL, transform->energy, transform->sum},
                              transform->sum / format_scale(ring->layout.format),
                              .samples = buffers->samples,
                              .spectrum = buffers->spectrum};
    if (shape->n_channels) {
        run_channelised(transform, buffers, frame, passes);
        return;
    }
    if (shape->fft->is_bare) {
        run_bare(transform, buffers, frame);
        return;
    }
    for (uint32_t index = 0; index < batch->n_frames; index++) {
        frame.offset = (uint32_t)grid_offset(&batch->grid, index);
        for (frame.signal = 0; frame.signal < shape->n_signals; frame.signal++) {
            frame.window.weights = transform->weights[shape->signals[frame.signal].sign < 0];
            run_steps(transform, buffers, &frame);
            buffers->frame_weights[(size_t)index * shape->n_signals + frame.signal] = frame.weight;
            for (struct reducer_pass *pass = passes; pass < end; pass++)
                cpu_reducer_add(pass, index, &frame);
            for (unsigned i = 0; i < batch->n_tuners; i++)
                cpu_tuner_add(batch->tuners[i].tuner, &frame, batch->tuners[i].first_frame + index);
        }
        for (struct reducer_pass *pass = passes; pass < end; pass++)
            cpu_reducer_end_frame(pass, index);
    }
}
