/* collision.h: detects a collision: two senders that use the same substream id. One sender may
 * spread a substream over several flows, so a second flow is a collision only if its packets keep
 * contradicting the first's. */
#pragma once

#include "sequencer/substream.h"

struct collision {
    uint32_t substream, flow, other_flow;
};

/* A zeroed struct has seen no conflict. */
struct collisions {
    /* For each substream of the segment: its recent conflicts, and `placed_bits` at the latest. */
    struct conflicts {
        unsigned count;
        int64_t placed_bits;
    } conflicts[MAX_SUBSTREAMS];
    /* The flow whose segment recently ended because `other_flow` seemed to restart the substream,
     * and the packets that it has sent since. */
    bool has_displaced;
    struct collision displaced;
    unsigned returns;

    struct collision found; /* set when a function returns true */
};

/* Records a packet from another flow than the last placed packet's, which contradicts the substream
 * with this index. Returns true if that keeps happening. */
bool collisions_add_conflict(struct collisions *collisions, unsigned index,
                             const struct substream *substream, const struct packet *packet);
/* Call when a packet of `flow` is about to begin a new segment. */
void collisions_add_restart(struct collisions *collisions, const struct substream *substream,
                            uint32_t flow);
/* Call for each packet while `has_displaced`. Returns true if the displaced flow keeps sending. */
bool collisions_check_displaced(struct collisions *collisions, const struct substream *substream,
                                const struct packet *packet);
/* Call when a segment begins. */
void collisions_begin(struct collisions *collisions);
