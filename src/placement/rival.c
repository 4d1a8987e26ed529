#include "placement/state.h"

#include "placement/study.h"

enum {
    /* Packets placed, after which a contradiction or a restart is no longer held against a flow. */
    DISSENT_MEMORY = 64,
    RESTART_MEMORY = 4096,
};

/* What the running segment has not handed on yet may be a mixture of the two, so none of it is. */
static void refuse(struct sequencer *seq, uint32_t lane_id, uint32_t flow, uint32_t other_flow)
{
    error_describe(&seq->error, true,
                   "two flows, to ports %u and %u, both carry signal %u and do not fit together; "
                   "choose one with input.filter (`wirefft inspect` lists them)",
                   flow & 0xFFFF, other_flow & 0xFFFF, lane_id);
    seq->end = 0;
    sequencer_fail(seq);
}

void rival_note_dissent(struct sequencer *seq, struct lane *lane, const struct packet *packet)
{
    int64_t since_bits = lane->placed_bits - lane->rival_bits;
    if (!since_bits)
        return;
    lane->rivalry =
        since_bits <= DISSENT_MEMORY * (int64_t)lane->track.usual_bits ? lane->rivalry + 1 : 1;
    lane->rival_bits = lane->placed_bits;
    if (lane->rivalry == AGREEING_PACKETS)
        refuse(seq, lane->id, lane->flow, packet->flow);
}

void rival_note_restart(struct sequencer *seq, const struct lane *lane, const struct packet *packet)
{
    /* A signal that is spread over flows may restart in any of them. */
    if (packet->flow != lane->flow && !lane->has_flows && !seq->ousted.flow)
        seq->ousted = (struct ousted){lane->id, lane->flow, packet->flow};
}

void rival_watch_ousted(struct sequencer *seq, const struct lane *lane, const struct packet *packet)
{
    struct ousted *ousted = &seq->ousted;
    if (lane->id != ousted->lane)
        return;
    if (lane->placed_bits > RESTART_MEMORY * (int64_t)lane->track.usual_bits)
        *ousted = (struct ousted){0};
    else if (packet->flow == ousted->flow && ++ousted->returns == PERSISTENT_PACKETS)
        refuse(seq, lane->id, ousted->flow, ousted->by_flow);
}
