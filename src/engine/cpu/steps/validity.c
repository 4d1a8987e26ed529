/* Finds a frame's missing samples, and its weight. */
#include "engine/validity.h"
#include "engine/cpu/place.h"
#include "engine/cpu/step.h"

static size_t mask_bytes(const struct transform_shape *shape)
{
    return ((size_t)(shape->fft->is_bare ? BARE_PIECE : shape_span(shape)) / 32 + 1) *
           sizeof(uint32_t);
}

/* Returns the signal's first gap that ends after the frame's start, or else a later signal's. */
static const struct gap *find_gap(const struct cpu_frame *frame)
{
    const struct gap *first = frame->batch->gaps;
    for (size_t count = frame->batch->n_gaps; count;) {
        const struct gap *middle = first + count / 2;
        bool is_before = middle->signal + middle->n_signals <= frame->signal ||
                         (middle->signal <= frame->signal && middle->end <= frame->offset);
        first = is_before ? middle + 1 : first;
        count = is_before ? count - count / 2 - 1 : count / 2;
    }
    return first;
}

static void mark_gaps(const struct cpu_frame *frame, uint32_t span, uint32_t *mask)
{
    for (const struct gap *gap = find_gap(frame), *last = frame->batch->gaps + frame->batch->n_gaps;
         gap < last && gap->signal <= frame->signal && gap->begin < frame->offset + span; gap++) {
        uint32_t begin = MAX(gap->begin, frame->offset) - frame->offset,
                 end = MIN(gap->end - frame->offset, span);
        for (uint32_t word = begin / 32; 32 * word < end; word++)
            mask[word] |= validity_word_bits(word, begin, end);
    }
}

static void mark_non_finite(const struct cpu_frame *frame, uint32_t span, uint32_t *mask)
{
    const struct ring_params *ring = frame->ring;
    struct engine_signal source = frame->shape->signals[frame->signal];
    const uint8_t *substream = place_substream(&ring->buffer, source.substream);
    uint64_t first = (uint64_t)frame->batch->first_sample + frame->offset;
    if (!place_may_hold_non_finite(ring, source.substream, first, span))
        return;
    for (uint32_t n = 0; n < span; n++)
        if (!sample_is_finite(&ring->layout, substream, ring->buffer.substream_bytes - 1,
                              sample_index(&ring->layout, first + n, source.interleave_index)))
            mask[n / 32] |= 1U << n % 32;
}

static void run(const void *state, struct cpu_frame *frame)
{
    frame->mask = NULL;
    frame->weight = 1;
    if (!frame->batch->n_gaps && !frame->may_hold_non_finite)
        return;
    uint32_t span = (uint32_t)shape_span(frame->shape);
    uint32_t *mask = memset(frame->scratch, 0, mask_bytes(frame->shape));
    if (frame->batch->n_gaps)
        mark_gaps(frame, span, mask);
    if (frame->may_hold_non_finite)
        mark_non_finite(frame, span, mask);

    const struct mask_share all = {0, span, 0, 1};
    uint32_t missing = validity_count_missing(mask, all);
    if (!missing)
        return;
    frame->mask = mask;
    frame->weight = missing > (double)frame->shape->fft->max_missing * span
                        ? 0
                        : validity_weight(frame->window.energy,
                                          validity_lost_energy(mask, all, frame->window.weights,
                                                               frame->shape->is_complex ? 2 : 1));
}

const struct cpu_step cpu_step_validity = {run, mask_bytes};
