/* lane.h: which bits of one lane are present, still awaited, or given up. */
#pragma once

#include "base/ranges.h"
#include "placement/track.h"

struct lane {
    uint32_t id;
    unsigned n_signals; /* taken from it */
    bool is_tracked;    /* false for a wanted lane that was silent when the segment began */
    struct track track;
    int64_t window_bits;

    struct ranges awaited; /* the last range has no end */
    struct ranges lost;    /* the most recent of what was given up */
    int64_t placed_bits, lost_bits;
    struct imprint *imprints; /* fingerprints of the packets in the window */
    size_t imprint_mask;

    uint64_t advanced_tick; /* the sequencer's tick when the head last moved */
    unsigned doubts_in_a_row;
    uint32_t flow;      /* of the packet placed last */
    bool has_flows;     /* not all were of that one */
    unsigned rivalry;   /* times that another flow has lately contradicted it */
    int64_t rival_bits; /* `placed_bits` at the last of them */
    int64_t stragglers; /* packets for which a segment that is ending still waits */
};

/* Completes a lane whose id, signals and track are set. */
void lane_open(struct lane *lane, int64_t reorder);
void lane_close(struct lane *lane);

/* Every bit before this position is present or given up. */
static inline int64_t lane_settled(const struct lane *lane)
{
    return lane->awaited.items[0].begin;
}

void lane_fill(struct lane *lane, struct range bits, uint32_t fingerprint);
/* Gives up the first awaited stretch below `floor`, if there is one, and returns it in `hole`. */
bool lane_give_up(struct lane *lane, int64_t floor, struct range *hole);
/* Whether a packet with other samples is known to have filled this position. */
bool lane_conflicts(const struct lane *lane, int64_t position, uint32_t fingerprint);
