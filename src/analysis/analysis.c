#include "analysis/analysis.h"

#include "base/memory.h"

/* Returns how many frames from `first` on end at or before sample `end`. */
static int64_t frames_before(const struct transform_shape *shape, int64_t first, int64_t end)
{
    int64_t beyond = end - first - shape_span(shape);
    return beyond < 0 ? 0 : beyond / shape->hop + 1;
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
        int64_t next = outputs[i]->gate.next, longest = longest_batch(outputs[i]);
        if (!longest || (analysis->transform && analysis->next <= next))
            continue;
        int64_t ready = frames_before(&outputs[i]->resources.plan.transform, next, watermark);
        if (ready < (only_full ? longest : 1))
            continue;
        analysis->transform = outputs[i]->resources.transform;
        analysis->next = next;
        analysis->ready = ready;
    }
    if (!analysis->transform)
        return false;

    int64_t frames = analysis->ready, hop = analysis->transform->shape.hop;
    analysis->n_outputs = 0;
    for (unsigned i = 0; i < count; i++) {
        int64_t ahead = outputs[i]->gate.next - analysis->next;
        if (outputs[i]->resources.transform != analysis->transform || !longest_batch(outputs[i]) ||
            ahead < 0 || ahead % hop)
            continue;
        /* The batch ends where another output would join. */
        frames = MIN(frames, ahead ? ahead / hop : longest_batch(outputs[i]));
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
    return frames_before(shape, analysis->next, end);
}

void analysis_fill_batch(const struct analysis *analysis, const struct sample_ring *ring,
                         struct batch *batch, size_t *capacity)
{
    const struct transform_shape *shape = &analysis->transform->shape;
    int64_t first = analysis->next, span = shape_batch_span(shape, analysis->n_frames);
    batch->transform = analysis->transform->chain;
    batch->first_sample = first;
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
           (double)shape->hop;
}
