/* Detects a collision: two senders in a capture that use the same substream id. One sender may
 * spread a substream over several flows, so a second flow is an error only if its packets keep
 * contradicting the first's. */
#include "sequencer/state.h"

#include "sequencer/estimate.h"

enum {
    /* A conflict, or a restart by another flow, is forgotten after this many placed packets. */
    CONFLICT_MEMORY_PACKETS = 64,
    RESTART_MEMORY_PACKETS = 4096,
};

/* Samples that are placed but not yet processed may mix both flows. Setting `end` to 0 keeps them
 * from being processed. */
static void fail_on_collision(struct sequencer *seq, uint32_t substream_id, uint32_t flow,
                              uint32_t other_flow)
{
    error_describe(&seq->error, true,
                   "two flows, to ports %u and %u, both carry signal %u and do not fit together; "
                   "choose one with input.filter (`wirefft inspect` lists them)",
                   flow & 0xFFFF, other_flow & 0xFFFF, substream_id);
    seq->end = 0;
    sequencer_fail(seq);
}

void collision_report_conflict(struct sequencer *seq, struct substream *substream,
                               const struct packet *packet)
{
    int64_t since_bits = substream->placed_bits - substream->collision_bits;
    /* Conflicts with no packet placed between them count as one. */
    if (!since_bits)
        return;
    substream->collisions =
        since_bits <= CONFLICT_MEMORY_PACKETS * (int64_t)substream->seq_state.nominal_bits
            ? substream->collisions + 1
            : 1;
    substream->collision_bits = substream->placed_bits;
    if (substream->collisions == AGREEING_PACKETS)
        fail_on_collision(seq, substream->id, substream->flow, packet->flow);
}

void collision_report_restart(struct sequencer *seq, const struct substream *substream,
                              const struct packet *packet)
{
    /* A signal that is spread over flows may restart in any of them. */
    if (packet->flow != substream->flow && !substream->has_several_flows && !seq->displaced.flow)
        seq->displaced = (struct displaced){substream->id, substream->flow, packet->flow};
}

void collision_check_displaced(struct sequencer *seq, const struct substream *substream,
                               const struct packet *packet)
{
    struct displaced *displaced = &seq->displaced;
    if (substream->id != displaced->substream)
        return;
    if (substream->placed_bits >
        RESTART_MEMORY_PACKETS * (int64_t)substream->seq_state.nominal_bits)
        *displaced = (struct displaced){0};
    else if (packet->flow == displaced->flow && ++displaced->returns == PERSISTENT_PACKETS)
        fail_on_collision(seq, substream->id, displaced->flow, displaced->by_flow);
}
