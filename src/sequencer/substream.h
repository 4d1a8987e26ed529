/* substream.h: a substream is the packets that share one counter: one signal, or several that are
 * interleaved. This tracks which of its bits in the running segment are placed, awaited or lost. */
#pragma once

#include "base/ranges.h"
#include "sequencer/seq_state.h"

struct substream {
    uint32_t id;
    unsigned n_signals; /* how many of its signals the segment uses */
    bool is_tracked;    /* false if it is wanted but was silent when the segment began */
    struct seq_state seq_state;
    int64_t window_bits; /* from seq_state_window_bits */

    struct ranges awaited; /* bits that are neither placed nor lost; the last range has no end */
    struct ranges lost;    /* the most recent gaps */
    int64_t placed_bits, lost_bits;
    struct fingerprint_entry *fingerprints; /* of the packets in the window */
    size_t fingerprint_mask;

    uint64_t advanced_tick; /* the placer's tick when the head last advanced */
    uint32_t flow;          /* of the packet placed last */
    bool has_several_flows; /* packets of more than one flow have been placed */
    /* Once the segment is ending: how many more of this substream's packets may go to the next
     * segment before this one stops accepting stragglers. */
    int64_t grace_packets;
};

/* Finishes setting up a substream whose id, n_signals, is_tracked and seq_state are set. */
void substream_open(struct substream *substream, int64_t reorder);
void substream_close(struct substream *substream);

/* Returns the position before which every bit is placed or lost. */
static inline int64_t substream_watermark(const struct substream *substream)
{
    return substream->awaited.items[0].begin;
}

/* Marks awaited bits as placed, and remembers their packet's fingerprint. */
void substream_fill(struct substream *substream, struct range bits, uint32_t fingerprint);
/* Marks the first awaited range below `floor` as lost, and returns it in `gap`. Returns false if
 * there is none. */
bool substream_declare_lost(struct substream *substream, int64_t floor, struct range *gap);
/* Whether a packet with a different fingerprint is known to have filled this position. */
bool substream_conflicts(const struct substream *substream, int64_t position, uint32_t fingerprint);
