/* substream.h: a substream is the packets that share one counter: one signal, or several that are
 * interleaved. This tracks which of its bits in the running segment are placed, awaited or lost. */
#pragma once

#include "base/ranges.h"
#include "sequencer/unwrap.h"

enum {
    MAX_FLOWS_PER_SUBSTREAM = 16
};

struct substream {
    uint32_t id;
    unsigned n_signals; /* how many of its signals the segment uses */
    bool is_tracked;    /* false if it was silent or out of step when the segment began */
    struct seq_state seq_state;
    int64_t window_bits; /* from seq_state_window_bits */

    struct ranges awaited; /* bits that are neither placed nor lost; the last range has no end */
    struct ranges lost;    /* the most recent gaps */
    int64_t placed_bits, lost_bits;
    struct fingerprint_entry *fingerprints; /* of the packets in the window */
    size_t fingerprint_mask;

    uint64_t advanced_tick; /* the placer's tick when the head last advanced */
    struct unwrap unwrap;

    /* The flows whose packets were placed, the oldest first, each with its highest position. */
    struct substream_flow {
        struct origin origin;
        int64_t head;
    } flows[MAX_FLOWS_PER_SUBSTREAM];
    unsigned n_flows, last_flow;
    bool awaits_flows; /* flows that have not been seen yet may still bring the first packets */
    bool is_spread;    /* as in struct estimate */

    /* Packets since the head last advanced that had other samples than the ones placed. */
    unsigned n_conflicts;
    bool is_head_conflicting;
    int64_t quiet_from_bits;   /* `placed_bits` from which earlier conflicts are forgotten */
    bool had_loss_flag;        /* the head has `has_loss` */
    bool lost_count;           /* the sender lost samples, and nothing tells how many */
    int64_t gap_before_second; /* the gap, in bits, at which the last second began */
    uint32_t head_seconds;

    /* Once the segment is ending: the position before which packets still go to it, and how many
     * more may go to the next segment before that stops. */
    int64_t boundary, grace_packets;
};

/* Finishes setting up a substream whose id, n_signals, is_tracked and seq_state are set. */
void substream_open(struct substream *substream, int64_t reorder, bool has_arrival_times);
void substream_close(struct substream *substream);

/* Returns the position before which every bit is placed or lost. */
static inline int64_t substream_watermark(const struct substream *substream)
{
    return substream->awaited.items[0].begin;
}

/* Returns the flow of the packet that was placed last. */
static inline const struct origin *substream_origin(const struct substream *substream)
{
    return &substream->flows[substream->last_flow].origin;
}

/* Returns the index in `flows` of this one, or `n_flows`. */
unsigned substream_find_flow(const struct substream *substream, const struct origin *origin);
/* Returns the lowest head of the flows that have come as far as `from`, or the substream's. */
int64_t substream_slowest_head(const struct substream *substream, int64_t from);
/* Marks awaited bits as placed, and remembers their packet's fingerprint and flow. */
void substream_fill(struct substream *substream, struct range bits, const struct packet *packet);
/* Marks the first awaited range below `floor` as lost, and returns it in `gap`. Returns false if
 * there is none. */
bool substream_declare_lost(struct substream *substream, int64_t floor, struct range *gap);
/* Whether a packet with a different fingerprint is known to have filled this position. */
bool substream_conflicts(const struct substream *substream, int64_t position, uint32_t fingerprint);
