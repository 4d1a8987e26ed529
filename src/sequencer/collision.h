/* collision.h: detects a collision: two senders that use the same substream id. One sender may
 * spread a substream over several flows, so a second flow is a collision only if its packets keep
 * contradicting the first's. */
#pragma once

#include "sequencer/substream.h"

struct collision {
    uint32_t substream;
    struct origin flow, newcomer;
};

/* A zeroed struct has seen no conflict. */
struct collisions {
    /* For each substream of the segment: its recent conflicts, and `placed_bits` at the latest. */
    struct conflicts {
        unsigned count;
        int64_t placed_bits;
    } conflicts[MAX_SUBSTREAMS];
    /* The flow whose segment recently ended because `newcomer` seemed to restart the substream,
     * and the packets that it has sent since. */
    bool has_displaced;
    struct collision displaced;
    unsigned returns;

    struct collision found; /* set when a function returns true */

    /* Live: the newcomers that are kept out, and when the flow that each met last sent. */
    struct {
        struct collision collision;
        int64_t last_arrival_ns;
    } blocks[8];
    unsigned n_blocks;
};

/* Records a packet that contradicts the substream with this index. Returns true if that keeps
 * happening. */
bool collisions_add_conflict(struct collisions *collisions, unsigned index,
                             const struct substream *substream, const struct packet *packet);
/* Call when a packet of `flow` is about to begin a new segment. */
void collisions_add_restart(struct collisions *collisions, const struct substream *substream,
                            const struct origin *flow);
/* Call for each packet while `has_displaced`. Returns true if the displaced flow keeps sending. */
bool collisions_check_displaced(struct collisions *collisions, const struct substream *substream,
                                const struct packet *packet);
/* Keeps the newcomer in `found` out from now on. */
void collisions_block(struct collisions *collisions, int64_t now_ns);
/* Whether the packet is a blocked newcomer's. A block ends once the flow that it protects has been
 * silent for `timeout_ns`. */
bool collisions_is_blocked(struct collisions *collisions, const struct packet *packet,
                           int64_t timeout_ns);
/* Call when a segment begins. */
void collisions_begin(struct collisions *collisions);
