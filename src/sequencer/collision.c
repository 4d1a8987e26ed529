#include "sequencer/collision.h"

#include "sequencer/estimate.h"

#include <string.h>

enum {
    /* A conflict, or a restart by another flow, is forgotten after this many placed packets. */
    CONFLICT_MEMORY_PACKETS = 64,
    RESTART_MEMORY_PACKETS = 4096,
};

void collisions_begin(struct collisions *collisions)
{
    memset(collisions->conflicts, 0, sizeof(collisions->conflicts));
}

bool collisions_add_conflict(struct collisions *collisions, unsigned index,
                             const struct substream *substream, const struct packet *packet)
{
    struct conflicts *conflicts = &collisions->conflicts[index];
    int64_t since_bits = substream->placed_bits - conflicts->placed_bits;
    /* Conflicts with no packet placed between them count as one. */
    if (!since_bits)
        return false;
    conflicts->count =
        since_bits <= CONFLICT_MEMORY_PACKETS * (int64_t)substream->seq_state.nominal_bits
            ? conflicts->count + 1
            : 1;
    conflicts->placed_bits = substream->placed_bits;
    collisions->found = (struct collision){substream->id, substream->flow, packet->flow};
    return conflicts->count == AGREEING_PACKETS;
}

void collisions_add_restart(struct collisions *collisions, const struct substream *substream,
                            uint32_t flow)
{
    /* A signal that is spread over flows may restart in any of them. */
    if (flow == substream->flow || substream->has_several_flows || collisions->has_displaced)
        return;
    collisions->has_displaced = substream->flow;
    collisions->displaced = (struct collision){substream->id, substream->flow, flow};
    collisions->returns = 0;
}

bool collisions_check_displaced(struct collisions *collisions, const struct substream *substream,
                                const struct packet *packet)
{
    if (substream->id != collisions->displaced.substream)
        return false;
    collisions->has_displaced = substream->placed_bits <=
                                RESTART_MEMORY_PACKETS * (int64_t)substream->seq_state.nominal_bits;
    collisions->found = collisions->displaced;
    return collisions->has_displaced && packet->flow == collisions->displaced.flow &&
           ++collisions->returns == PERSISTENT_PACKETS;
}
