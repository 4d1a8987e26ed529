/* Places the packets that fit the running segment, and declares gaps. A packet that does not fit
 * goes on probation, or starts a new segment. */
#include "sequencer/state.h"

/* Any distance from seq_state_locate can be added to this without overflow. Reaching it takes over
 * a year at 100 Gbit/s. */
static const int64_t max_position = INT64_C(1) << 62;

struct substream *admit_find_substream(struct sequencer *seq, uint32_t id)
{
    unsigned count = seq->segment.n_substreams, at = seq->last_substream;
    for (unsigned i = 0; i < count; i++, at++) {
        at = at < count ? at : 0;
        if (seq->substreams[at].id == id) {
            seq->last_substream = at;
            return &seq->substreams[at];
        }
    }
    return NULL;
}

int64_t admit_floor(const struct sequencer *seq, const struct substream *substream)
{
    int64_t floor = seq->lead - seq->lag_bits;
    if (substream->is_tracked)
        floor = MAX(floor, MIN(substream->seq_state.position, seq->lead) - substream->window_bits);
    return MIN(floor, seq->limit);
}

void admit_declare_lost(struct sequencer *seq, struct substream *substream, int64_t floor)
{
    struct range gap;
    while (substream_watermark(substream) < floor && substream_declare_lost(substream, floor, &gap))
        seq->setup.sink.missing(seq->setup.sink.user, (unsigned)(substream - seq->substreams), gap);
}

static void move_head(struct sequencer *seq, struct substream *substream,
                      const struct packet *packet, int64_t position, int64_t end)
{
    if (position >= substream->seq_state.position) {
        seq_state_advance(&substream->seq_state, packet, position);
        substream->advanced_tick = ++seq->tick;
        substream->consecutive_held = 0;
    }
    seq->lead = MAX(seq->lead, position);
    seq->end = MAX(seq->end, end);
    seq->last_arrival_ns = MAX(seq->last_arrival_ns, packet->arrival_ns);
    seq->has_placed = true;
}

void admit_at(struct sequencer *seq, struct substream *substream, const struct packet *packet,
              int64_t position)
{
    int64_t end = position + seq_state_payload_bits(&substream->seq_state, packet);
    struct range bits = {MAX(position, 0), MIN(end, seq->limit)};
    move_head(seq, substream, packet, position, bits.end);
    admit_declare_lost(seq, substream, admit_floor(seq, substream));

    if (position >= seq->limit) {
        /* Packets past --duration are not counted at all. */
        seq->counters.received--;
    } else if (packet->is_invalid) {
        seq->counters.dropped[DROP_INVALID]++;
    } else if (end <= 0 || (bits.begin - position) % 8 ||
               !ranges_cover(&substream->awaited, bits)) {
        seq->counters
            .dropped[position < 0 || ranges_overlap(&substream->lost, bits) ? DROP_LATE
                                                                            : DROP_DUPLICATE]++;
    } else {
        /* Call the sink before substream_fill. The sink may ask for the watermark, which must not
         * pass this packet until it is stored. */
        seq->setup.sink.place(seq->setup.sink.user, (unsigned)(substream - seq->substreams),
                              bits.begin, packet->payload + (bits.begin - position) / 8,
                              (uint32_t)(bits.end - bits.begin));
        substream->has_several_flows |= substream->placed_bits && substream->flow != packet->flow;
        substream->flow = packet->flow;
        substream_fill(substream, bits, packet->fingerprint);
        seq->counters.packets++;
    }
    if (seq->end >= seq->limit && sequencer_watermark(seq) >= seq->limit)
        seq->is_done = true;
}

bool admit_has_drifted(const struct sequencer *seq, const struct substream *substream,
                       const struct packet *packet, int64_t position)
{
    return substream->seq_state.has_timestamps && seq->has_placed &&
           fabs(seq_state_drift_s(&substream->seq_state, packet, position, true)) >
               (double)seq->input->max_clock_error;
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

/* Returns why the segment must end before this packet, which is otherwise in sequence, or NULL. */
static const char *reason_to_split(const struct sequencer *seq, const struct substream *substream,
                                   const struct packet *packet, int64_t position, bool has_drifted)
{
    if (position > max_position)
        return "the sample count grew too large";
    /* A small step since the last timestamp means a slow drift, so split at once. Probation would
     * never confirm it, because jitter puts some packets back under the limit. */
    if (has_drifted && position > substream->seq_state.position &&
        fabs(seq_state_drift_s(&substream->seq_state, packet, position, false)) <
            (double)seq->input->max_clock_error / 2)
        return "timestamps drifted more than input.max_clock_error from the counted time";
    return NULL;
}

/* Handles a packet that lies at or behind the head. */
static void admit_behind(struct sequencer *seq, struct substream *substream,
                         const struct packet *packet, int64_t position)
{
    struct range bits = {position, position + 1};
    int64_t behind = substream->seq_state.position - position;
    if (behind > substream->window_bits) {
        admit_declare_lost(seq, substream, admit_floor(seq, substream));
        bool is_late = behind <= substream->window_bits + seq->max_gap_bits &&
                       ranges_overlap(&substream->lost, bits);
        probation_hold(seq, substream, packet, is_late ? DROP_LATE : DROP_STRAY, false);
    } else if (substream_conflicts(substream, position, packet->fingerprint)) {
        /* Different samples under a recently used count: the sender may have restarted. */
        probation_hold(seq, substream, packet, DROP_DUPLICATE, false);
    } else if (behind == 0 && substream->placed_bits &&
               !ranges_overlap(&substream->awaited, bits)) {
        seq->counters
            .dropped[ranges_overlap(&substream->lost, bits) ? DROP_LATE : DROP_DUPLICATE]++;
    } else {
        admit_at(seq, substream, packet, position);
    }
}

bool admit_packet(struct sequencer *seq, const struct packet *packet)
{
    struct substream *substream = admit_find_substream(seq, packet->substream);
    if (!substream || !substream->is_tracked) {
        probation_hold(seq, NULL, packet, DROP_STRAY, false);
        return true;
    }
    if (seq->displaced.flow)
        collision_check_displaced(seq, substream, packet);
    if (seq->has_failed) {
        seq->counters.dropped[DROP_STRAY]++;
        return true;
    }
    if (follows_unknown_loss(substream, packet) ||
        (packet->is_discontinuity && substream->placed_bits)) {
        sequencer_split(seq, seq->end,
                        packet->is_discontinuity
                            ? "the recording's next capture began"
                            : "this host lost more packets than their counter can tell");
        substream->grace_packets = 0;
        return false;
    }

    int64_t position, old_head = substream->seq_state.position;
    enum fit fit = seq_state_locate(&substream->seq_state, packet, &position);
    int64_t gap = position - (old_head + substream->seq_state.bits);
    /* A long gap must be confirmed by later packets, unless this host made the count itself. */
    if (fit != FIT_OK ||
        (gap > MIN(substream->window_bits, seq->max_gap_bits) && !seq->counting.local)) {
        probation_hold(seq, substream, packet, fit == FIT_WRONG_SIZE ? DROP_MALFORMED : DROP_STRAY,
                       fit == FIT_OK && gap <= substream->window_bits);
        return true;
    }
    if (position <= old_head) {
        admit_behind(seq, substream, packet, position);
        return true;
    }

    bool has_drifted = admit_has_drifted(seq, substream, packet, position);
    const char *reason = reason_to_split(seq, substream, packet, position, has_drifted);
    if (reason) {
        sequencer_split(seq, position, reason);
        return false;
    }
    if (has_drifted) {
        probation_hold(seq, substream, packet, DROP_STRAY, false);
        return true;
    }
    admit_at(seq, substream, packet, position);
    if (seq->probation.count)
        probation_review(seq, substream, old_head);
    return true;
}

bool admit_straggler(struct sequencer *seq, const struct packet *packet)
{
    struct substream *substream = admit_find_substream(seq, packet->substream);
    if (!substream || !substream->is_tracked || substream->grace_packets <= 0)
        return false;
    const struct seq_state *seq_state = &substream->seq_state;
    int64_t position;
    if (seq_state_locate(seq_state, packet, &position) == FIT_OK &&
        position + packet->bits / 2 <= seq->discontinuity &&
        position >= seq_state->position - substream->window_bits &&
        position <= seq_state->position + seq_state->bits + substream->window_bits &&
        !substream_conflicts(substream, position, packet->fingerprint)) {
        admit_at(seq, substream, packet, position);
        return true;
    }
    substream->grace_packets--;
    return false;
}
