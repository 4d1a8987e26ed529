#include "placement/state.h"

/* Leaves room to add any distance that a track reports. Over a year at 100 Gbit/s. */
static const int64_t last_position = INT64_C(1) << 62;

struct lane *admit_find_lane(struct sequencer *seq, uint32_t id)
{
    unsigned count = seq->segment.n_lanes, at = seq->last_lane;
    for (unsigned i = 0; i < count; i++, at++) {
        at = at < count ? at : 0;
        if (seq->lanes[at].id == id) {
            seq->last_lane = at;
            return &seq->lanes[at];
        }
    }
    return NULL;
}

int64_t admit_floor(const struct sequencer *seq, const struct lane *lane)
{
    int64_t floor = seq->lead - seq->lag_bits;
    if (lane->is_tracked)
        floor = MAX(floor, MIN(lane->track.position, seq->lead) - lane->window_bits);
    return MIN(floor, seq->limit);
}

void admit_give_up(struct sequencer *seq, struct lane *lane, int64_t floor)
{
    struct range hole;
    while (lane_settled(lane) < floor && lane_give_up(lane, floor, &hole))
        seq->setup.sink.missing(seq->setup.sink.user, (unsigned)(lane - seq->lanes), hole);
}

static void move_head(struct sequencer *seq, struct lane *lane, const struct packet *packet,
                      int64_t position, int64_t end)
{
    if (position >= lane->track.position) {
        track_advance(&lane->track, packet, position);
        lane->advanced_tick = ++seq->tick;
        lane->doubts_in_a_row = 0;
    }
    seq->lead = MAX(seq->lead, position);
    seq->end = MAX(seq->end, end);
    seq->last_arrival_ns = MAX(seq->last_arrival_ns, packet->arrival_ns);
    seq->has_placed = true;
}

void admit_at(struct sequencer *seq, struct lane *lane, const struct packet *packet,
              int64_t position)
{
    int64_t end = position + track_payload_bits(&lane->track, packet);
    struct range bits = {MAX(position, 0), MIN(end, seq->limit)};
    move_head(seq, lane, packet, position, bits.end);
    admit_give_up(seq, lane, admit_floor(seq, lane));

    if (position >= seq->limit) {
        seq->counters.received--;
    } else if (packet->is_invalid) {
        seq->counters.dropped[DROP_INVALID]++;
    } else if (end <= 0 || (bits.begin - position) % 8 || !ranges_cover(&lane->awaited, bits)) {
        seq->counters.dropped[position < 0 || ranges_touch(&lane->lost, bits) ? DROP_LATE
                                                                              : DROP_DUPLICATE]++;
    } else {
        /* In this order, since the sink may ask what is settled, and this packet is not yet. */
        seq->setup.sink.place(seq->setup.sink.user, (unsigned)(lane - seq->lanes), bits.begin,
                              packet->payload + (bits.begin - position) / 8,
                              (uint32_t)(bits.end - bits.begin));
        lane->has_flows |= lane->placed_bits && lane->flow != packet->flow;
        lane->flow = packet->flow;
        lane_fill(lane, bits, packet->fingerprint);
        seq->counters.packets++;
    }
    if (seq->end >= seq->limit && sequencer_settled(seq) >= seq->limit)
        seq->is_done = true;
}

bool admit_has_drifted(const struct sequencer *seq, const struct lane *lane,
                       const struct packet *packet, int64_t position)
{
    return lane->track.is_stamped && seq->has_placed &&
           fabs(track_drift_s(&lane->track, packet, position, true)) >
               (double)seq->input->max_clock_error;
}

/* Whether this host lost so much just before the packet that its count cannot say how much. */
static bool follows_unknown_loss(const struct lane *lane, const struct packet *packet)
{
    const struct track *track = &lane->track;
    if (!packet->lost_before || !lane->placed_bits || track->is_timed)
        return false;
    return track->counting.local || packet->lost_before * (int64_t)track->usual_bits >
                                        track_window_bits(track, UINT32_MAX >> 1);
}

/* Returns why the segment must end before this packet, which is otherwise in sequence. */
static const char *reason_to_cut(const struct sequencer *seq, const struct lane *lane,
                                 const struct packet *packet, int64_t position, bool has_drifted)
{
    if (position > last_position)
        return "the sample count grew too large";
    /* A slow drift needs no confirming, and jitter around the limit would never confirm it. */
    if (has_drifted && position > lane->track.position &&
        fabs(track_drift_s(&lane->track, packet, position, false)) <
            (double)seq->input->max_clock_error / 2)
        return "timestamps drifted more than input.max_clock_error from the counted time";
    return NULL;
}

static void admit_behind(struct sequencer *seq, struct lane *lane, const struct packet *packet,
                         int64_t position)
{
    struct range bits = {position, position + 1};
    int64_t behind = lane->track.position - position;
    if (behind > lane->window_bits) {
        admit_give_up(seq, lane, admit_floor(seq, lane));
        bool is_late =
            behind <= lane->window_bits + seq->gap_bits && ranges_touch(&lane->lost, bits);
        doubt_hold(seq, lane, packet, is_late ? DROP_LATE : DROP_STRAY, false);
    } else if (lane_conflicts(lane, position, packet->fingerprint)) {
        /* Other samples under a count that was just used: the sender may have restarted. */
        doubt_hold(seq, lane, packet, DROP_DUPLICATE, false);
    } else if (behind == 0 && lane->placed_bits && !ranges_touch(&lane->awaited, bits)) {
        seq->counters.dropped[ranges_touch(&lane->lost, bits) ? DROP_LATE : DROP_DUPLICATE]++;
    } else {
        admit_at(seq, lane, packet, position);
    }
}

bool admit_packet(struct sequencer *seq, const struct packet *packet)
{
    struct lane *lane = admit_find_lane(seq, packet->lane);
    if (!lane || !lane->is_tracked) {
        doubt_hold(seq, NULL, packet, DROP_STRAY, false);
        return true;
    }
    if (seq->ousted.flow)
        rival_watch_ousted(seq, lane, packet);
    if (seq->has_failed) {
        seq->counters.dropped[DROP_STRAY]++;
        return true;
    }
    if (follows_unknown_loss(lane, packet) || (packet->is_break && lane->placed_bits)) {
        sequencer_cut(seq, seq->end,
                      packet->is_break ? "the recording's next capture began"
                                       : "this host lost more packets than their counter can tell");
        lane->stragglers = 0;
        return false;
    }

    int64_t position, old_head = lane->track.position;
    enum fit fit = track_locate(&lane->track, packet, &position);
    int64_t gap = position - (old_head + lane->track.bits);
    /* A gap that this host has counted needs no confirming. */
    if (fit != FIT_OK || (gap > MIN(lane->window_bits, seq->gap_bits) && !seq->counting.local)) {
        doubt_hold(seq, lane, packet, fit == FIT_WRONG_SIZE ? DROP_MALFORMED : DROP_STRAY,
                   fit == FIT_OK && gap <= lane->window_bits);
        return true;
    }
    if (position <= old_head) {
        admit_behind(seq, lane, packet, position);
        return true;
    }

    bool has_drifted = admit_has_drifted(seq, lane, packet, position);
    const char *reason = reason_to_cut(seq, lane, packet, position, has_drifted);
    if (reason) {
        sequencer_cut(seq, position, reason);
        return false;
    }
    if (has_drifted) {
        doubt_hold(seq, lane, packet, DROP_STRAY, false);
        return true;
    }
    admit_at(seq, lane, packet, position);
    if (seq->doubts.count)
        doubt_review(seq, lane, old_head);
    return true;
}

bool admit_straggler(struct sequencer *seq, const struct packet *packet)
{
    struct lane *lane = admit_find_lane(seq, packet->lane);
    if (!lane || !lane->is_tracked || lane->stragglers <= 0)
        return false;
    const struct track *track = &lane->track;
    int64_t position;
    if (track_locate(track, packet, &position) == FIT_OK &&
        position + packet->bits / 2 <= seq->cut &&
        position >= track->position - lane->window_bits &&
        position <= track->position + track->bits + lane->window_bits &&
        !lane_conflicts(lane, position, packet->fingerprint)) {
        admit_at(seq, lane, packet, position);
        return true;
    }
    lane->stragglers--;
    return false;
}
