#include "analysis/analysis.h"

#include "base/memory.h"

/* Returns how many frames from the gate's cursor on end at or before sample `end`. */
static int64_t frames_before(const struct analysis_output *output, int64_t end)
{
    const struct gate *gate = &output->gate;
    int64_t last = end - shape_span(&output->resources.plan.transform) - gate->origin;
    return MAX(grid_count(&gate->grid, last + 1) - gate->next, 0);
}

static int64_t longest_batch(const struct analysis_output *output)
{
    return MIN(gate_frames_left(&output->gate), output->resources.plan.batch_frames);
}

bool analysis_find(struct analysis *analysis, struct analysis_output *const *outputs,
                   unsigned count, int64_t watermark, bool only_full)
{
    analysis->transform = NULL;
    for (unsigned i = 0; i < count; i++) {
        int64_t next = gate_cursor(&outputs[i]->gate), longest = longest_batch(outputs[i]);
        if (!longest || (analysis->transform && analysis->next <= next))
            continue;
        int64_t ready = frames_before(outputs[i], watermark);
        if (ready < (only_full ? longest : 1))
            continue;
        analysis->transform = outputs[i]->resources.transform;
        analysis->next = next;
        analysis->grid = grid_from(outputs[i]->gate.grid, outputs[i]->gate.next);
        analysis->ready = ready;
    }
    if (!analysis->transform)
        return false;

    int64_t frames = analysis->ready;
    analysis->n_outputs = 0;
    for (unsigned i = 0; i < count; i++) {
        if (outputs[i]->resources.transform != analysis->transform || !longest_batch(outputs[i]))
            continue;
        int64_t distance = gate_cursor(&outputs[i]->gate) - analysis->next,
                ahead = grid_count(&analysis->grid, distance);
        if (grid_offset(&analysis->grid, ahead) != distance)
            continue;
        /* The batch ends where another output would join. */
        frames = MIN(frames, ahead ? ahead : longest_batch(outputs[i]));
        if (!ahead)
            analysis->outputs[analysis->n_outputs++] = outputs[i];
    }
    analysis->n_frames = (uint32_t)frames;
    return true;
}

int64_t analysis_empty_frames(const struct analysis *analysis, const struct sample_ring *ring)
{
    const struct transform_shape *shape = &analysis->transform->shape;
    int64_t end = ring->watermark;
    for (uint32_t i = 0; i < shape->n_signals; i++) {
        const struct ranges *gaps = &ring->gaps[shape->signals[i].substream];
        size_t at = ranges_find(gaps, analysis->next);
        if (at == gaps->count || gaps->items[at].begin > analysis->next)
            return 0;
        end = MIN(end, gaps->items[at].end);
    }
    return frames_before(analysis->outputs[0], end);
}

void analysis_fill_batch(const struct analysis *analysis, const struct sample_ring *ring,
                         struct batch *batch, size_t *capacity)
{
    const struct transform_shape *shape = &analysis->transform->shape;
    int64_t first = analysis->next,
            span = shape_batch_span(shape, &analysis->grid, analysis->n_frames);
    batch->transform = analysis->transform->chain;
    batch->first_sample = first;
    batch->grid = analysis->grid;
    batch->n_frames = analysis->n_frames;
    batch->uses_lossy_frames = shape->fft->max_missing > 0;
    for (unsigned i = 0; i < analysis->n_outputs; i++)
        batch->uses_lossy_frames |=
            products_are_per_frame(analysis->outputs[i]->resources.output->products);
    for (uint32_t signal = 0; signal < shape->n_signals; signal++) {
        const struct ranges *gaps = &ring->gaps[shape->signals[signal].substream];
        for (size_t at = ranges_find(gaps, first);
             at < gaps->count && gaps->items[at].begin < first + span; at++) {
            if (batch->n_gaps == *capacity)
                batch->gaps =
                    memory_resize(batch->gaps, *capacity = 2 * *capacity + 16, sizeof(struct gap));
            batch->gaps[batch->n_gaps++] =
                (struct gap){signal, (uint32_t)MAX(gaps->items[at].begin - first, 0),
                             (uint32_t)MIN(gaps->items[at].end - first, span)};
        }
    }
}

double analysis_cost(const struct transform *transform)
{
    const struct transform_shape *shape = &transform->shape;
    return (double)shape->n_signals * shape->size * (log2(shape->size) + shape->taps) /
           (double)shape->grid.hop;
}
