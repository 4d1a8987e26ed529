#include "analysis/sample_ring.h"

static void clear_gaps(struct sample_ring *ring)
{
    for (unsigned substream = 0; substream < ring->segment.n_substreams; substream++) {
        ranges_free(&ring->gaps[substream]);
        ranges_free(&ring->bit_gaps[substream]);
    }
}

void sample_ring_begin(struct sample_ring *ring, const struct segment *segment)
{
    clear_gaps(ring);
    ring->segment = segment_copy(segment, ring->signals);
    ring->watermark = ring->oldest_bit = ring->retuned_at = 0;
    ring->has_ended = false;
    packet_log_begin(&ring->log, &ring->segment);
    for (unsigned i = 0; i < segment->n_signals; i++)
        ring->sources[i] =
            (struct engine_signal){ring->signals[i].substream, ring->signals[i].interleave_index};
    ring->params = (struct ring_params){ring->params.buffer, segment_layout(segment),
                                        segment->n_signals, ring->sources};
    /* Channels are too many to list, so all count as taken. */
    if (segment->channels.count)
        ring->params.n_signals = segment->n_substreams * ring->params.layout.interleave;
}

void sample_ring_retune(struct sample_ring *ring, const struct segment *tuned)
{
    memcpy(ring->signals, tuned->signals, tuned->n_signals * sizeof(*ring->signals));
    ring->retuned_at = ring->watermark;
}

bool sample_buffer_holds(const struct sample_buffer *buffer, const struct segment *segment,
                         size_t bytes)
{
    return buffer->n_substreams == segment->n_substreams && buffer->substream_bytes >= bytes;
}

void sample_buffer_free(struct sample_buffer *buffer, struct engine *engine)
{
    if (buffer->memory)
        engine->ops->release(engine, buffer->memory,
                             buffer->n_substreams * buffer->substream_bytes);
    *buffer = (struct sample_buffer){0};
}

bool sample_ring_prefers(const struct sample_ring *ring, const struct sample_buffer *spare)
{
    return sample_buffer_holds(spare, &ring->segment, 1) &&
           !sample_buffer_holds(&ring->params.buffer, &ring->segment, spare->substream_bytes);
}

int sample_ring_use(struct sample_ring *ring, struct engine *engine, struct sample_buffer *spare,
                    bool keeps_samples, struct error *err)
{
    if (sample_ring_prefers(ring, spare)) {
        struct sample_buffer old = ring->params.buffer;
        ring->params.buffer = *spare;
        *spare = old;
    }
    return engine->ops->use_ring(engine, &ring->params, keeps_samples ? ring->oldest_bit / 8 : -1,
                                 err);
}

void sample_ring_close(struct sample_ring *ring, struct engine *engine)
{
    clear_gaps(ring);
    packet_log_close(&ring->log);
    sample_buffer_free(&ring->params.buffer, engine);
}

void sample_ring_add_gap(struct sample_ring *ring, unsigned substream, struct range bits)
{
    const struct segment *segment = &ring->segment;
    if (ring->params.layout.block) {
        struct ranges *exact = &ring->bit_gaps[substream];
        ranges_append(exact, bits);
        struct range whole = {segment_samples_in(segment, exact->items[exact->count - 1].begin +
                                                              segment_group_bits(segment) - 1),
                              segment_samples_in(segment, bits.end)};
        if (whole.begin < whole.end)
            ranges_append(&ring->gaps[substream], whole);
        return;
    }
    ranges_append(
        &ring->gaps[substream],
        (struct range){segment_samples_in(segment, bits.begin),
                       segment_samples_in(segment, bits.end + segment_group_bits(segment) - 1)});
}

void sample_ring_set_watermark(struct sample_ring *ring, int64_t bits)
{
    ring->watermark = segment_samples_in(&ring->segment, bits);
}

void sample_ring_set_ended(struct sample_ring *ring, bool has_ended)
{
    ring->has_ended = has_ended;
}

void sample_ring_release(struct sample_ring *ring, int64_t sample)
{
    struct range passed;
    if (sample <= sample_ring_oldest(ring))
        return;
    ring->oldest_bit = segment_bit_of(&ring->segment, sample);
    int64_t oldest = sample_ring_oldest(ring);
    for (unsigned substream = 0; substream < ring->segment.n_substreams; substream++)
        while (ranges_take_below(&ring->gaps[substream], oldest, &passed) ||
               ranges_take_below(&ring->bit_gaps[substream], ring->oldest_bit, &passed))
            continue;
}
