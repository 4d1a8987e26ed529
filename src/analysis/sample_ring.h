/* sample_ring.h: what the engine's sample ring holds: one segment's samples, from the oldest that
 * is still needed up to the watermark, less the gaps. Sample 0 is the segment's first. Dispatcher
 * thread only. */
#pragma once

#include "analysis/packet_log.h"
#include "engine/engine.h"

struct sample_ring {
    struct segment segment; /* the running segment, else the last one, else a guess */
    struct signal_info signals[MAX_SIGNALS];
    struct engine_signal sources[MAX_SIGNALS];
    struct ring_params params;
    /* The samples that never arrived. A sample group that lacks any bit is wholly missing. */
    struct ranges gaps[MAX_SUBSTREAMS];
    /* Where channels come in blocks, a gap may spare some. These are then the exact gaps, in bits,
     * and the ones above only their whole blocks. */
    struct ranges bit_gaps[MAX_SUBSTREAMS];
    struct packet_log log;
    int64_t watermark;  /* every sample before it is placed or in a gap */
    bool has_ended;     /* no sample will follow the watermark */
    int64_t oldest_bit; /* later jobs need nothing before this position */
    int64_t retuned_at; /* the first sample at the segment's present frequencies */
};

/* Empties the ring. The engine learns of the segment from sample_ring_use. */
void sample_ring_begin(struct sample_ring *ring, const struct segment *segment);
/* Takes the running segment with other frequencies or inversions. */
void sample_ring_retune(struct sample_ring *ring, const struct segment *tuned);
/* Whether the buffer has a part of at least `bytes` for each of the segment's substreams. */
bool sample_buffer_holds(const struct sample_buffer *buffer, const struct segment *segment,
                         size_t bytes);
void sample_buffer_free(struct sample_buffer *buffer, struct engine *engine);
/* Whether `spare` suits the segment better than the ring's own buffer. */
bool sample_ring_prefers(const struct sample_ring *ring, const struct sample_buffer *spare);
/* Passes the ring to the engine, which must be idle. If it prefers `spare`, the two buffers trade
 * places, and with `keeps_samples` the samples move along. */
int sample_ring_use(struct sample_ring *ring, struct engine *engine, struct sample_buffer *spare,
                    bool keeps_samples, struct error *err);
void sample_ring_close(struct sample_ring *ring, struct engine *engine);

/* The gaps of a substream must come in ascending order. */
void sample_ring_add_gap(struct sample_ring *ring, unsigned substream, struct range bits);
void sample_ring_set_watermark(struct sample_ring *ring, int64_t bits);
void sample_ring_set_ended(struct sample_ring *ring, bool has_ended);
/* Lets the samples before `sample` be overwritten. The log is released apart. */
void sample_ring_release(struct sample_ring *ring, int64_t sample);

static inline int64_t sample_ring_oldest(const struct sample_ring *ring)
{
    return segment_samples_in(&ring->segment, ring->oldest_bit);
}

/* Returns the first sample that a tuner may take. It mixes by the present frequencies. */
static inline int64_t sample_ring_oldest_tunable(const struct sample_ring *ring)
{
    return MAX(sample_ring_oldest(ring), ring->retuned_at);
}
