#include "sequencer/placer.h"

/* Any distance from seq_state_locate can be added to this without overflow. Reaching it takes over
 * a year at 100 Gbit/s. */
static const int64_t max_position = INT64_C(1) << 62;

static int64_t stride_bits(const struct placer *placer)
{
    return segment_stride_bits(&placer->segment);
}

struct substream *placer_find(struct placer *placer, uint32_t id)
{
    unsigned count = placer->segment.n_substreams, at = placer->last_substream;
    for (unsigned i = 0; i < count; i++, at++) {
        at = at < count ? at : 0;
        if (placer->substreams[at].id == id) {
            placer->last_substream = at;
            return &placer->substreams[at];
        }
    }
    return NULL;
}

struct substream *placer_find_tracked(struct placer *placer, uint32_t id)
{
    struct substream *substream = placer_find(placer, id);
    return substream && substream->is_tracked ? substream : NULL;
}

/* Returns the position before which the substream no longer waits for packets. */
static int64_t find_floor(const struct placer *placer, const struct substream *substream)
{
    int64_t floor = placer->lead - placer->lag_bits;
    if (substream->is_tracked)
        floor =
            MAX(floor, MIN(substream->seq_state.position, placer->lead) - substream->window_bits);
    return MIN(floor, placer->limit);
}

/* Reports as a gap every bit before `floor` that the substream still awaits. */
static void declare_lost(struct placer *placer, struct substream *substream, int64_t floor)
{
    struct range gap;
    while (substream_watermark(substream) < floor && substream_declare_lost(substream, floor, &gap))
        events_add(placer->events,
                   (struct seq_event){SEQ_GAP, placer_index(placer, substream), gap});
}

void placer_report_watermark(struct placer *placer)
{
    if (!placer->is_running)
        return;
    placer->watermark = placer->end;
    for (struct substream *substream = placer->substreams;
         substream < placer->substreams + placer->segment.n_substreams; substream++) {
        declare_lost(placer, substream, find_floor(placer, substream));
        placer->watermark = MIN(placer->watermark, substream_watermark(substream));
    }
    events_add(placer->events, (struct seq_event){SEQ_WATERMARK, .bits.end = placer->watermark});
}

static void move_head(struct placer *placer, struct substream *substream,
                      const struct packet *packet, int64_t position, int64_t end)
{
    if (position >= substream->seq_state.position) {
        seq_state_advance(&substream->seq_state, packet, position);
        substream->advanced_tick = ++placer->tick;
    }
    placer->lead = MAX(placer->lead, position);
    placer->end = MAX(placer->end, end);
    placer->last_arrival_ns = MAX(placer->last_arrival_ns, packet->arrival_ns);
    placer->has_placed = true;
}

void placer_take_at(struct placer *placer, struct substream *substream, const struct packet *packet,
                    int64_t position)
{
    struct counters *counters = placer->counters;
    int64_t end = position + seq_state_payload_bits(&substream->seq_state, packet);
    struct range bits = {MAX(position, 0), MIN(end, placer->limit)};
    move_head(placer, substream, packet, position, bits.end);
    declare_lost(placer, substream, find_floor(placer, substream));

    if (position >= placer->limit) {
        /* Packets past --duration are not counted at all. */
        counters->received--;
    } else if (packet->is_invalid) {
        counters->dropped[DROP_INVALID]++;
    } else if (end <= 0 || (bits.begin - position) % 8 ||
               !ranges_cover(&substream->awaited, bits)) {
        bool is_late = position < 0 || ranges_overlap(&substream->lost, bits);
        counters->dropped[is_late ? DROP_LATE : DROP_DUPLICATE]++;
    } else {
        if (bits.end > placer->watermark + placer->segment.reach_bits)
            placer_report_watermark(placer);
        events_add(placer->events,
                   (struct seq_event){SEQ_DATA, placer_index(placer, substream), bits,
                                      .payload = packet->payload + (bits.begin - position) / 8});
        substream->has_several_flows |= substream->placed_bits && substream->flow != packet->flow;
        substream->flow = packet->flow;
        substream_fill(substream, bits, packet->fingerprint);
        counters->packets++;
    }
    if (placer->end >= placer->limit) {
        placer_report_watermark(placer);
        placer->has_reached_duration |= placer->watermark >= placer->limit;
    }
}

bool placer_has_drifted(const struct placer *placer, const struct substream *substream,
                        const struct packet *packet, int64_t position)
{
    return substream->seq_state.has_timestamps && placer->has_placed &&
           fabs(seq_state_drift_s(&substream->seq_state, packet, position, true)) >
               (double)placer->input->max_clock_error;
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
static const char *reason_to_split(const struct placer *placer, const struct substream *substream,
                                   const struct packet *packet, int64_t position, bool has_drifted)
{
    if (position > max_position)
        return "the sample count grew too large";
    /* A small step since the last timestamp means a slow drift, so split at once. Probation would
     * never confirm it, because jitter puts some packets back under the limit. */
    if (has_drifted && position > substream->seq_state.position &&
        fabs(seq_state_drift_s(&substream->seq_state, packet, position, false)) <
            (double)placer->input->max_clock_error / 2)
        return "timestamps drifted more than input.max_clock_error from the counted time";
    return NULL;
}

/* Handles a packet that lies at or behind the head. */
static struct verdict take_behind(struct placer *placer, struct substream *substream,
                                  const struct packet *packet, int64_t position)
{
    struct range bits = {position, position + 1};
    int64_t behind = substream->seq_state.position - position;
    if (behind > substream->window_bits) {
        declare_lost(placer, substream, find_floor(placer, substream));
        bool is_late = behind <= substream->window_bits + placer->max_gap_bits &&
                       ranges_overlap(&substream->lost, bits);
        return (struct verdict){VERDICT_HOLD, is_late ? DROP_LATE : DROP_STRAY};
    }
    /* Different samples under a recently used count: the sender may have restarted. */
    if (substream_conflicts(substream, position, packet->fingerprint))
        return (struct verdict){VERDICT_HOLD, DROP_DUPLICATE};
    if (behind == 0 && substream->placed_bits && !ranges_overlap(&substream->awaited, bits))
        placer->counters
            ->dropped[ranges_overlap(&substream->lost, bits) ? DROP_LATE : DROP_DUPLICATE]++;
    else
        placer_take_at(placer, substream, packet, position);
    return (struct verdict){VERDICT_TAKEN};
}

struct verdict placer_take(struct placer *placer, struct substream *substream,
                           const struct packet *packet)
{
    const struct seq_state *seq_state = &substream->seq_state;
    if (follows_unknown_loss(substream, packet) ||
        (packet->is_discontinuity && substream->placed_bits))
        return (struct verdict){
            VERDICT_SPLIT, .position = placer->end, .is_broken = true,
            .reason = packet->is_discontinuity
                          ? "the recording's next capture began"
                          : "this host lost more packets than their counter can tell"};

    int64_t position;
    enum fit fit = seq_state_locate(seq_state, packet, &position);
    int64_t gap = position - (seq_state->position + seq_state->bits);
    /* A long gap must be confirmed by later packets, unless this host made the count itself. */
    if (fit != FIT_OK ||
        (gap > MIN(substream->window_bits, placer->max_gap_bits) && !seq_state->counting.local))
        return (struct verdict){VERDICT_HOLD, fit == FIT_WRONG_SIZE ? DROP_MALFORMED : DROP_STRAY,
                                fit == FIT_OK && gap <= substream->window_bits};
    if (position <= seq_state->position)
        return take_behind(placer, substream, packet, position);

    bool has_drifted = placer_has_drifted(placer, substream, packet, position);
    const char *reason = reason_to_split(placer, substream, packet, position, has_drifted);
    if (reason)
        return (struct verdict){VERDICT_SPLIT, .reason = reason, .position = position};
    if (has_drifted)
        return (struct verdict){VERDICT_HOLD, DROP_STRAY};
    placer_take_at(placer, substream, packet, position);
    return (struct verdict){VERDICT_ADVANCED};
}

bool placer_take_straggler(struct placer *placer, const struct packet *packet)
{
    struct substream *substream = placer_find_tracked(placer, packet->substream);
    if (!substream || substream->grace_packets <= 0)
        return false;
    const struct seq_state *seq_state = &substream->seq_state;
    int64_t position;
    if (seq_state_locate(seq_state, packet, &position) == FIT_OK &&
        position + packet->bits / 2 <= placer->discontinuity &&
        position >= seq_state->position - substream->window_bits &&
        position <= seq_state->position + seq_state->bits + substream->window_bits &&
        !substream_conflicts(substream, position, packet->fingerprint)) {
        placer_take_at(placer, substream, packet, position);
        return true;
    }
    substream->grace_packets--;
    return false;
}

static void set_max_gap(struct placer *placer, long double seconds)
{
    placer->max_gap_bits =
        (int64_t)fminl(roundl(seconds * placer->segment.rate_hz), 0x1p59L / stride_bits(placer)) *
        stride_bits(placer);
}

/* A seek skips part of the file, so until the next marker a jump of any length counts as a gap. */
void placer_pass_marker(struct placer *placer, enum slice_marker marker)
{
    if (placer->is_running)
        set_max_gap(placer, marker == MARKER_SEEK ? INFINITY : placer->input->max_gap);
    if (marker == MARKER_SEEK)
        return;
    /* With several recordings, only the first one's reads stop exactly at the marker. So use the
     * end of substream 0, not that of the furthest substream. */
    const struct substream *first = placer_find(placer, 0);
    int64_t position = first && first->seq_state.counting.local
                           ? first->seq_state.position + first->seq_state.bits
                           : placer->end;
    /* This brings the count of missing samples up to date, so that the counters at the marker do
     * not depend on when watermarks were asked for. */
    placer_report_watermark(placer);
    events_add(placer->events,
               (struct seq_event){SEQ_MARKER, .bits.end = position, .marker = marker});
}

void placer_begin(struct placer *placer, int64_t lag_bits, const char *reason)
{
    long double max_samples = 0x1p62L / stride_bits(placer);
    long double limit = fmaxl(1, roundl(placer->seconds_left * placer->segment.rate_hz));
    placer->limit = limit < max_samples ? (int64_t)limit * stride_bits(placer) : INT64_MAX;
    set_max_gap(placer, placer->input->max_gap);
    placer->lag_bits = lag_bits;
    placer->lead = placer->end = placer->watermark = 0;
    placer->is_running = true;
    placer->has_placed = false;
    placer->segment.reason = reason;
    events_add(placer->events, (struct seq_event){SEQ_BEGIN, .segment = &placer->segment});
}

void placer_prepare_end(struct placer *placer, const struct split *split)
{
    placer->discontinuity = split->position;
    for (struct substream *substream = placer->substreams;
         substream < placer->substreams + placer->segment.n_substreams; substream++)
        substream->grace_packets =
            substream->is_tracked && substream != split->broken
                ? substream->window_bits / substream->seq_state.nominal_bits + 1
                : 0;
}

void placer_add_counts(const struct placer *placer, struct counters *counters)
{
    for (const struct substream *substream = placer->substreams;
         substream < placer->substreams + placer->segment.n_substreams; substream++) {
        counters->bytes += (uint64_t)substream->placed_bits / 8;
        counters->samples +=
            (uint64_t)(substream->placed_bits / stride_bits(placer)) * substream->n_signals;
        counters->samples_missing +=
            (uint64_t)(substream->lost_bits / stride_bits(placer)) * substream->n_signals;
    }
}

void placer_end(struct placer *placer)
{
    for (unsigned i = 0; i < placer->segment.n_substreams; i++)
        declare_lost(placer, &placer->substreams[i], placer->end);
    events_add(placer->events, (struct seq_event){SEQ_END, .bits.end = placer->end});
    placer_add_counts(placer, placer->counters);
    placer_close(placer);
    placer->seconds_left -= placer->end / (placer->segment.rate_hz * stride_bits(placer));
    placer->has_reached_duration |= placer->end >= placer->limit;
    placer->is_running = false;
}

void placer_discard(struct placer *placer)
{
    placer->end = 0;
}

void placer_close(struct placer *placer)
{
    while (placer->segment.n_substreams)
        substream_close(&placer->substreams[--placer->segment.n_substreams]);
}
