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
    const struct origin *placed = substream_origin(substream);
    bool is_older = substream_find_flow(substream, &packet->origin) < substream->last_flow;
    collisions->found = (struct collision){substream->id, is_older ? packet->origin : *placed,
                                           is_older ? *placed : packet->origin};
    return conflicts->count == AGREEING_PACKETS;
}

void collisions_add_restart(struct collisions *collisions, const struct substream *substream,
                            const struct origin *flow)
{
    /* A signal that is spread over flows may restart in any of them. */
    if (substream->n_flows != 1 || origin_equal(flow, substream_origin(substream)) ||
        collisions->has_displaced)
        return;
    collisions->has_displaced = true;
    collisions->displaced = (struct collision){substream->id, *substream_origin(substream), *flow};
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
    return collisions->has_displaced &&
           origin_equal(&packet->origin, &collisions->displaced.flow) &&
           ++collisions->returns == PERSISTENT_PACKETS;
}

void collisions_block(struct collisions *collisions, int64_t now_ns)
{
    collisions->n_blocks = (unsigned)MIN(collisions->n_blocks + 1, COUNT_OF(collisions->blocks));
    collisions->blocks[collisions->n_blocks - 1].collision = collisions->found;
    collisions->blocks[collisions->n_blocks - 1].last_arrival_ns = now_ns;
    collisions->has_displaced = false;
}

bool collisions_is_blocked(struct collisions *collisions, const struct packet *packet,
                           int64_t timeout_ns)
{
    bool is_blocked = false;
    for (unsigned i = collisions->n_blocks; i-- > 0;) {
        const struct collision *collision = &collisions->blocks[i].collision;
        int64_t *last_ns = &collisions->blocks[i].last_arrival_ns;
        if (packet->kind == PACKET_DATA && origin_equal(&packet->origin, &collision->flow))
            *last_ns = MAX(*last_ns, packet->arrival_ns);
        if (packet->arrival_ns - *last_ns > timeout_ns)
            collisions->blocks[i] = collisions->blocks[--collisions->n_blocks];
        else
            is_blocked |= origin_equal(&packet->origin, &collision->newcomer);
    }
    return is_blocked;
}
