#include "pipeline/validity.h"

#include "base/memory.h"

#include <stdlib.h>

static size_t mask_words(const struct plan *plan, size_t n_frames)
{
    return ((n_frames - 1) * (size_t)plan->params.hop + (size_t)engine_span(&plan->params.shape) +
            31) /
           32;
}

size_t validity_max_bytes(const struct plan *plan)
{
    const struct engine_shape *shape = &plan->params.shape;
    size_t per_frame = (size_t)shape->max_frames * shape->n_signals;
    size_t counts = shape->n_outputs * (per_frame + shape->n_signals);
    /* Allow for the longest batch that any hop up to the FFT size gives, so that changing the hop
     * needs no new plan. */
    size_t stride = (size_t)MAX(plan->params.hop, shape->size);
    size_t mask = plan->needs_mask
                      ? shape->n_signals *
                            ((shape->max_frames * stride + (size_t)engine_span(shape)) / 32 + 1)
                      : 0;
    return round_up(sizeof(uint32_t) * (per_frame + counts + mask), 256);
}

/* Returns the weight of the frame at `start`, which overlaps one or more of the gaps from `gap` up
 * to `last`. The weight makes up for the lost window energy, or is 0 to exclude the frame. */
static float lossy_frame_weight(const struct plan *plan, const struct window *window,
                                const struct range *gap, const struct range *last, int64_t start)
{
    if (!window->energy)
        return 0;
    int64_t size = (int64_t)window->span, missing = 0;
    double energy_left = window->sum_of_squares;
    for (; gap < last && gap->begin < start + size; gap++) {
        int64_t begin = MAX(gap->begin - start, 0), end = MIN(gap->end - start, size);
        missing += end - begin;
        energy_left -= window->energy[end] - window->energy[begin];
    }
    double allowed = (double)plan->config->fft.max_missing * (double)size;
    if ((double)missing > allowed || energy_left < 1e-9 * window->sum_of_squares)
        return 0;
    /* The weight must never be exactly 1, which marks a complete frame. */
    return fmaxf((float)(window->sum_of_squares / energy_left), nextafterf(1, 2));
}

static void weigh_frames(const struct plan *plan, const struct window *window,
                         const struct gaps *all, const struct batch *batch, float *frame_weights)
{
    const struct engine_params *params = &plan->params;
    uint32_t n_signals = params->shape.n_signals;
    for (uint32_t signal = 0; signal < n_signals; signal++) {
        const struct ranges *gaps = &all->substreams[params->signals[signal].substream];
        size_t at = 0;
        for (size_t frame = 0; frame < batch->n_frames; frame++) {
            int64_t start = batch->first_sample + (int64_t)frame * params->hop;
            while (at < gaps->count && gaps->items[at].end <= start)
                at++;
            bool is_whole =
                at == gaps->count || gaps->items[at].begin >= start + engine_span(&params->shape);
            frame_weights[frame * n_signals + signal] =
                is_whole ? 1
                         : lossy_frame_weight(plan, window, gaps->items + at,
                                              gaps->items + gaps->count, start);
        }
    }
}

static void set_bits(uint32_t *words, int64_t begin, int64_t end)
{
    while (begin < end) {
        int64_t count = MIN(32 - begin % 32, end - begin);
        words[begin / 32] |= (UINT32_MAX >> (32 - count)) << begin % 32;
        begin += count;
    }
}

static void mask_gaps(const struct plan *plan, const struct gaps *all, const struct batch *batch,
                      uint32_t *mask)
{
    int64_t first = batch->first_sample, length = 32 * (int64_t)batch->mask_words;
    uint32_t n_substreams = plan->params.n_substreams;
    memset(mask, 0, sizeof(*mask) * n_substreams * batch->mask_words);
    for (uint32_t substream = 0; substream < n_substreams; substream++) {
        const struct ranges *gaps = &all->substreams[substream];
        for (size_t i = 0; i < gaps->count && gaps->items[i].begin < first + length; i++)
            set_bits(mask + substream * batch->mask_words, MAX(gaps->items[i].begin - first, 0),
                     MIN(gaps->items[i].end - first, length));
    }
}

/* Counts the frames from `begin` to `end` that a signal contributes. If the output has only pair
 * products, `is_paired` is set and a frame counts only if another signal's is complete too. */
static uint32_t count_part(const struct reduction *work, const bool *is_paired, uint32_t begin,
                           uint32_t end, uint32_t signal)
{
    uint32_t count = work->frame_weights ? 0 : end - begin;
    for (uint32_t frame = begin; frame < end && work->frame_weights; frame++)
        count +=
            reduction_frame_weight(work, frame, signal) != 0 && (!is_paired || is_paired[frame]);
    return count;
}

/* Returns, for each frame, whether at least two signals are complete. The caller frees the
 * array. */
static bool *find_paired(const struct reduction *work)
{
    bool *is_paired = memory_new(work->n_frames + 1, sizeof(bool));
    for (uint32_t frame = 0; frame < work->n_frames; frame++) {
        uint32_t whole = 0;
        for (uint32_t signal = 0; signal < work->n_signals; signal++)
            whole += reduction_frame_weight(work, frame, signal) == 1;
        is_paired[frame] = whole > 1;
    }
    return is_paired;
}

/* Fills `counts` for the rows that the batch finishes. Returns whether any lacks a frame. */
static bool count_frames(const struct plan *plan, struct frame_counts *running,
                         const struct batch *batch, unsigned output, uint32_t *counts)
{
    const struct engine_shape *shape = &plan->params.shape;
    const struct reduction work = engine_reduction(shape, batch, output, PRODUCT_POWER);
    bool *is_paired = work.frame_weights && !(shape->layouts[output].products & ~PAIR_PRODUCTS)
                          ? find_paired(&work)
                          : NULL;
    bool is_short = false;
    uint32_t *carried = running->carried[output];
    for (uint32_t part = 0; part < work.n_parts; part++) {
        uint32_t begin = reduction_part_begin(&work, part),
                 end = reduction_part_begin(&work, part + 1);
        for (uint32_t signal = 0; signal < work.n_signals; signal++) {
            uint32_t count = count_part(&work, is_paired, begin, end, signal);
            running->total += plan->config->outputs[output].role == ROLE_VIEW ? 0 : count;
            count += part == 0 && work.carried ? carried[signal] : 0;
            if (part == work.n_rows) {
                carried[signal] = count;
                continue;
            }
            counts[(size_t)part * work.n_signals + signal] = count;
            is_short |= count != end - begin + (part ? 0 : work.carried);
        }
    }
    free(is_paired);
    return is_short;
}

void validity_write(const struct plan *plan, const struct window *window, const struct gaps *gaps,
                    struct frame_counts *counts, uint8_t *validity, struct batch *batch)
{
    const struct engine_shape *shape = &plan->params.shape;
    int64_t first = batch->first_sample, n_frames = batch->n_frames;
    int64_t end = first + (n_frames - 1) * plan->params.hop + engine_span(shape);
    bool is_lossy = n_frames && gaps_overlap(gaps, plan, (struct range){first, end});
    uint32_t *next = (uint32_t *)validity;
    batch->validity = validity;
    if (is_lossy) {
        batch->frame_weights = (float *)next;
        weigh_frames(plan, window, gaps, batch, (float *)next);
        next += (size_t)n_frames * shape->n_signals;
    }
    if (is_lossy && plan->needs_mask) {
        batch->mask = next;
        batch->mask_words = mask_words(plan, batch->n_frames);
        mask_gaps(plan, gaps, batch, next);
        next += plan->params.n_substreams * batch->mask_words;
    }
    for (unsigned i = 0; i < shape->n_outputs; i++) {
        batch->outputs[i].counts = next;
        is_lossy |= count_frames(plan, counts, batch, i, next);
        next += (size_t)batch->outputs[i].n_rows * shape->n_signals;
    }
    batch->validity_bytes = is_lossy ? (size_t)((uint8_t *)next - validity) : 0;
}
