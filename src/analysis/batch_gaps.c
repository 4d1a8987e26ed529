#include "analysis/batch_gaps.h"

#include "base/memory.h"

struct filling {
    struct batch *batch;
    size_t *capacity;
    const struct gap_request *request;
    uint32_t signal, n_signals; /* that the next gaps are of */
};

static void add(const struct filling *filling, struct range samples, struct range within)
{
    struct batch *batch = filling->batch;
    int64_t first = filling->request->samples.begin;
    samples = (struct range){MAX(samples.begin, within.begin), MIN(samples.end, within.end)};
    if (samples.begin >= samples.end)
        return;
    if (batch->n_gaps == *filling->capacity)
        batch->gaps = memory_resize(batch->gaps, *filling->capacity = 2 * *filling->capacity + 16,
                                    sizeof(struct gap));
    batch->gaps[batch->n_gaps++] =
        (struct gap){filling->signal, filling->n_signals, (uint32_t)(samples.begin - first),
                     (uint32_t)(samples.end - first)};
}

static void add_all(const struct filling *filling, const struct ranges *gaps)
{
    const struct gap_request *request = filling->request;
    add(filling, (struct range){0, request->held.begin}, request->samples);
    for (size_t at = ranges_find(gaps, request->held.begin);
         at < gaps->count && gaps->items[at].begin < request->held.end; at++)
        add(filling, gaps->items[at], request->held);
    add(filling, (struct range){request->held.end, INT64_MAX}, request->samples);
}

/* Returns a signal's first sample that lies at or after the substream's sample `index`. */
static int64_t find_sample(const struct sample_layout *layout, uint32_t interleave_index,
                           uint64_t index)
{
    uint64_t low = index / ((uint64_t)layout->block * layout->interleave) * layout->block,
             high = low + layout->block;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (sample_index(layout, middle, interleave_index) < index)
            low = middle + 1;
        else
            high = middle;
    }
    return (int64_t)low;
}

/* Lists each signal's own gaps if one takes only part of a block. Returns whether it did. */
static bool add_exactly(struct filling filling, const struct ranges *gaps)
{
    const struct gap_request *request = filling.request;
    const struct segment *segment = &request->ring->segment;
    const struct sample_layout *layout = &request->ring->params.layout;
    int64_t block_bits = segment_group_bits(segment),
            end_bit = segment_bit_of(segment, request->held.end - 1) + block_bits;
    size_t first = ranges_find(gaps, segment_bit_of(segment, request->samples.begin)), end = first;
    bool are_whole = true;
    for (; end < gaps->count && gaps->items[end].begin < end_bit; end++)
        are_whole &= gaps->items[end].begin % block_bits == 0 &&
                     (gaps->items[end].end % block_bits == 0 || gaps->items[end].end > end_bit);
    uint32_t end_signal = filling.signal + filling.n_signals;
    uint64_t bits = format_sample_bits(layout->format);
    for (filling.n_signals = 1; filling.signal < end_signal && !are_whole; filling.signal++) {
        uint32_t index = request->shape->signals[filling.signal].interleave_index;
        for (const struct range *gap = gaps->items + first; gap < gaps->items + end; gap++)
            add(&filling,
                (struct range){find_sample(layout, index, (uint64_t)gap->begin / bits),
                               find_sample(layout, index, ((uint64_t)gap->end + bits - 1) / bits)},
                request->held);
    }
    return !are_whole;
}

void batch_gaps_fill(struct batch *batch, size_t *capacity, const struct gap_request *request)
{
    const struct engine_signal *signals = request->shape->signals;
    struct filling filling = {batch, NULL, request};
    filling.capacity = capacity;
    for (uint32_t end = 0; end < request->shape->n_signals;) {
        filling.signal = end;
        uint32_t substream = signals[end].substream;
        while (end < request->shape->n_signals &&
               (request->common || signals[end].substream == substream))
            end++;
        filling.n_signals = end - filling.signal;
        if (request->common)
            add_all(&filling, request->common);
        else if (!request->ring->bit_gaps[substream].count ||
                 !add_exactly(filling, &request->ring->bit_gaps[substream]))
            add_all(&filling, &request->ring->gaps[substream]);
    }
}
