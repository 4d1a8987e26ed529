/* substream.h: which bits of one lane are present, still awaited, or given up. */
#pragma once

#include "base/ranges.h"
#include "sequencer/seq_state.h"

struct substream {
    uint32_t id;
    unsigned n_signals; /* taken from it */
    bool is_tracked;    /* false for a wanted lane that was silent when the segment began */
    struct seq_state seq_state;
    int64_t window_bits;

    struct ranges awaited; /* the last range has no end */
    struct ranges lost;    /* the most recent of what was given up */
    int64_t placed_bits, lost_bits;
    struct fingerprint_entry *fingerprints; /* fingerprints of the packets in the window */
    size_t fingerprint_mask;

    uint64_t advanced_tick; /* the sequencer's tick when the head last moved */
    unsigned consecutive_held;
    uint32_t flow;          /* of the packet placed last */
    bool has_flows;         /* not all were of that one */
    unsigned collisions;    /* times that another flow has lately contradicted it */
    int64_t collision_bits; /* `placed_bits` at the last of them */
    int64_t stragglers;     /* packets for which a segment that is ending still waits */
};

/* Completes a lane whose id, signals and track are set. */
void substream_open(struct substream *substream, int64_t reorder);
void substream_close(struct substream *substream);

/* Every bit before this position is present or given up. */
static inline int64_t substream_watermark(const struct substream *substream)
{
    return substream->awaited.items[0].begin;
}

void substream_fill(struct substream *substream, struct range bits, uint32_t fingerprint);
/* Gives up the first awaited stretch below `floor`, if there is one, and returns it in `hole`. */
bool substream_declare_lost(struct substream *substream, int64_t floor, struct range *gap);
/* Whether a packet with other samples is known to have filled this position. */
bool substream_conflicts(const struct substream *substream, int64_t position, uint32_t fingerprint);
