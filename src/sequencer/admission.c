#include "sequencer/admission.h"

bool admission_has_drifted(const struct placer *placer, const struct substream *substream,
                           const struct packet *packet, int64_t position)
{
    return substream->seq_state.has_timestamps && placer->has_placed &&
           fabs(seq_state_drift_bits(&substream->seq_state, packet, position, true)) >
               substream->seq_state.max_step_bits;
}

static const struct seq_state *find_leader(const struct placer *placer)
{
    const struct seq_state *leader = NULL;
    for (const struct substream *substream = placer->substreams;
         substream < placer->substreams + placer->segment.n_substreams; substream++)
        if (substream->is_tracked && (!leader || substream->seq_state.position > leader->position))
            leader = &substream->seq_state;
    return leader;
}

bool admission_fits_blocks(const struct placer *placer, const struct packet *packet,
                           uint32_t heap_bytes)
{
    const struct seq_state *leader = find_leader(placer);
    if (!leader || !placer->segment.channels.count)
        return true;
    int64_t distance = leader->counting.shared
                           ? (int64_t)seq_state_count_bits(leader, leader->count, packet->count, 0)
                           : 0;
    return seq_state_fit_blocks(leader, packet, distance) == FIT_OK &&
           (!leader->has_heaps || leader->block_bits == 8 * (int64_t)heap_bytes);
}

double admission_out_of_step_s(const struct placer *placer, const struct packet *packet)
{
    const struct seq_state *leader = find_leader(placer);
    double bits = 0;
    if (leader && leader->has_timestamps && packet->timestamp.kind == leader->timestamp.kind)
        bits = seq_state_timestamp_distance(leader, leader->timestamp, packet->timestamp);
    else if (leader && leader->counting.shared)
        bits = (double)seq_state_count_bits(leader, leader->count, packet->count, 0);
    return fabs(bits) <= (double)placer->lag.joining
               ? 0
               : bits / (double)(placer->segment.rate_hz * segment_stride_bits(&placer->segment));
}

/* Whether this host lost so much just before the packet that its count cannot say how much. */
static bool follows_unknown_loss(const struct substream *substream, const struct packet *packet)
{
    const struct seq_state *seq_state = &substream->seq_state;
    if (!packet->lost_before || !substream->placed_bits || seq_state->has_precise_timestamps)
        return false;
    return seq_state->counting.local || packet->lost_before * (int64_t)seq_state->nominal_bits >
                                            seq_state_window_bits(seq_state, UINT32_MAX >> 1);
}

/* Returns why nothing can tell where this packet lies, or NULL. */
static const char *reason_to_break(const struct placer *placer, const struct substream *substream,
                                   const struct packet *packet)
{
    if (packet->is_discontinuity && substream->placed_bits)
        return packet->is_handover ? "another host took over a signal"
               : placer->timebase->setup->is_live
                   ? "the source broke off, overflowed or was set anew"
                   : "the recording's next capture began";
    if (follows_unknown_loss(substream, packet))
        return "this host lost more packets than their counter can tell";
    return substream->lost_count ? "the sender said that it lost samples" : NULL;
}

/* Whether the packets before this one repeated the last counts with other samples, so that it may
 * continue them and not the head. With a short counter, that is what a loss of nearly its whole
 * range looks like. With a long one, a single such packet is more likely a stray, unless it has the
 * count with which senders start. */
static bool continues_conflicts(const struct substream *substream)
{
    return substream->is_head_conflicting && substream->placed_bits > substream->quiet_from_bits &&
           (substream->n_conflicts > 1 || substream->seq_state.counting.bits <= 8 ||
            substream->seq_state.count == 0);
}

/* Returns why the segment must end before this packet, which is otherwise in sequence, or NULL. */
static const char *reason_to_split(const struct substream *substream, const struct packet *packet,
                                   int64_t position, bool has_drifted)
{
    if (position > MAX_POSITION)
        return "the sample count grew too large";
    /* A small step since the last timestamp means a slow drift, so split at once. Probation would
     * never confirm it, because jitter puts some packets back under the limit. */
    if (has_drifted && position > substream->seq_state.position &&
        fabs(seq_state_drift_bits(&substream->seq_state, packet, position, false)) <
            substream->seq_state.max_step_bits / 2)
        return "timestamps drifted more than input.max_clock_error from the counted time";
    return NULL;
}

/* Handles a packet that lies at or behind the head. */
static struct verdict take_behind(struct placer *placer, struct substream *substream,
                                  const struct packet *packet, int64_t position)
{
    struct range bits = {position, position + 1};
    int64_t behind = substream->seq_state.position - position;
    placer_give_up(placer, substream);
    if (behind > substream->window_bits && !ranges_overlap(&substream->awaited, bits)) {
        bool is_late = behind <= substream->window_bits + placer->max_gap_bits &&
                       ranges_overlap(&substream->lost, bits);
        return (struct verdict){VERDICT_HOLD, is_late ? DROP_LATE : DROP_STRAY};
    }
    /* Different samples under a recently used count: the sender may have restarted. */
    if (substream_conflicts(substream, position, packet->fingerprint)) {
        unsigned flow = substream_find_flow(substream, &packet->origin);
        bool is_own =
            substream->is_spread ? flow < substream->n_flows : flow == substream->last_flow;
        substream->n_conflicts += is_own;
        substream->is_head_conflicting = is_own && behind == 0;
        return (struct verdict){VERDICT_HOLD, DROP_STRAY, .is_conflict = true};
    }
    if (behind == 0 && substream->placed_bits && !ranges_overlap(&substream->awaited, bits))
        placer->counters
            ->dropped[ranges_overlap(&substream->lost, bits) ? DROP_LATE : DROP_DUPLICATE]++;
    else
        placer_take_at(placer, substream, packet, position);
    return (struct verdict){VERDICT_TAKEN};
}

struct verdict admission_take(struct placer *placer, struct substream *substream,
                              const struct packet *packet)
{
    const struct seq_state *seq_state = &substream->seq_state;
    struct verdict broken = {VERDICT_SPLIT, .reason = reason_to_break(placer, substream, packet),
                             .position = placer->end, .is_broken = true};
    if (broken.reason)
        return broken;

    int64_t position, wrap_bits = 0;
    enum fit fit = seq_state_locate(seq_state, packet, &position);
    if (fit == FIT_OK && substream->unwrap.range_bits > 0 && substream->placed_bits &&
        !unwrap_locate(&substream->unwrap, seq_state, position, placer->lead, packet, &wrap_bits)) {
        broken.reason = "packets were missing for longer than their counter can tell";
        return broken;
    }
    position += wrap_bits;
    int64_t gap = position - (seq_state->position + seq_state->bits);
    /* A long gap must be confirmed by later packets, unless this host made the count itself, or it
     * may be the first packet of a flow that is ahead of the others. */
    bool is_certain = gap <= MIN(substream->window_bits, placer->max_gap_bits) ||
                      seq_state->counting.local ||
                      (substream->is_spread && position <= placer->lag.idle);
    if (fit != FIT_OK || !is_certain)
        return (struct verdict){VERDICT_HOLD, fit == FIT_WRONG_SIZE ? DROP_MALFORMED : DROP_STRAY,
                                fit == FIT_OK && gap - wrap_bits <= substream->window_bits,
                                .wrap_bits = wrap_bits};
    if (position <= seq_state->position)
        return take_behind(placer, substream, packet, position);
    if (continues_conflicts(substream)) {
        broken.reason = "counts were repeated with other samples";
        return broken;
    }

    bool has_drifted = admission_has_drifted(placer, substream, packet, position);
    const char *reason = reason_to_split(substream, packet, position, has_drifted);
    if (reason)
        return (struct verdict){VERDICT_SPLIT, .reason = reason, .position = position};
    if (has_drifted)
        return (struct verdict){VERDICT_HOLD, DROP_STRAY};
    placer_take_at(placer, substream, packet, position);
    return (struct verdict){VERDICT_ADVANCED};
}

bool admission_take_straggler(struct placer *placer, const struct packet *packet)
{
    struct substream *substream = placer_find_tracked(placer, packet->substream);
    if (!substream || substream->grace_packets <= 0)
        return false;
    const struct seq_state *seq_state = &substream->seq_state;
    int64_t position;
    if (seq_state_locate(seq_state, packet, &position) == FIT_OK &&
        position + packet->bits / 2 <= substream->boundary && !packet->is_discontinuity &&
        !follows_unknown_loss(substream, packet) &&
        (position >= seq_state->position - substream->window_bits ||
         ranges_overlap(&substream->awaited, (struct range){position, position + 1})) &&
        position <= seq_state->position + seq_state->bits + substream->window_bits &&
        !substream_conflicts(substream, position, packet->fingerprint)) {
        placer_take_at(placer, substream, packet, position);
        return true;
    }
    substream->grace_packets--;
    return false;
}
