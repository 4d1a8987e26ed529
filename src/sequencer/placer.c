#include "sequencer/placer.h"
#include "base/log.h"

static int64_t stride_bits(const struct placer *placer)
{
    return segment_stride_bits(&placer->segment);
}

static struct substream *placer_find(struct placer *placer, uint32_t id)
{
    uint16_t *hint = &placer->hints[substream_hash(id)];
    unsigned count = placer->segment.n_substreams, at = *hint;
    for (unsigned i = 0; i < count; i++, at++) {
        at = at < count ? at : 0;
        if (placer->substreams[at].id == id) {
            *hint = (uint16_t)at;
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

bool placer_is_sending(const struct placer *placer, const struct substream *substream)
{
    return substream->is_tracked &&
           placer->lead - substream->seq_state.position <= placer->lag.sending;
}

/* Returns the position before which the substream no longer waits for packets. A packet is awaited
 * until the window has passed it in every flow that keeps up. */
static int64_t find_floor(const struct placer *placer, const struct substream *substream)
{
    int64_t floor = placer->lead -
                    (placer_is_sending(placer, substream) ? placer->lag.sending : placer->lag.idle);
    const struct seq_state *seq_state = &substream->seq_state;
    bool is_silent =
        !substream->is_tracked || seq_state->position + seq_state->bits < placer->lagging.position;
    floor = MAX(floor, is_silent ? placer->overtaken.position : placer->lagging.position);
    if (!substream->is_tracked)
        return MIN(floor, placer->limit);
    if (substream->n_flows <= 1)
        floor = MAX(floor, MIN(placer->overtaken.position, seq_state->position));
    int64_t head = MIN(substream->seq_state.position, placer->lead);
    if ((substream->n_flows > 1 || substream->awaits_flows) &&
        substream_watermark(substream) < head - substream->window_bits) {
        /* A packet further behind than half the counter's range would seem to be ahead. */
        int64_t most = seq_state_window_bits(&substream->seq_state, INT32_MAX);
        head = MAX(MIN(head, substream_slowest_head(substream, floor)),
                   head + substream->window_bits - most);
    }
    return MIN(MAX(floor, head - substream->window_bits), placer->limit);
}

/* Reports as a gap every bit before `floor` that the substream still awaits. */
static void declare_lost(struct placer *placer, struct substream *substream, int64_t floor)
{
    struct range gap;
    while (substream_watermark(substream) < floor && substream_declare_lost(substream, floor, &gap))
        events_add(placer->events,
                   (struct seq_event){SEQ_GAP, placer_index(placer, substream), gap});
}

void placer_give_up(struct placer *placer, struct substream *substream)
{
    declare_lost(placer, substream, find_floor(placer, substream));
}

void placer_report_watermark(struct placer *placer)
{
    if (!placer->is_running)
        return;
    placer->watermark = placer->end;
    for (struct substream *substream = placer->substreams;
         substream < placer->substreams + placer->segment.n_substreams; substream++) {
        placer_give_up(placer, substream);
        placer->watermark = MIN(placer->watermark, substream_watermark(substream));
    }
    events_add(placer->events, (struct seq_event){SEQ_WATERMARK, .bits.end = placer->watermark});
}

void placer_catch_up(struct placer *placer)
{
    /* Signals that take turns in bursts lose nothing. Records may lie far apart in time. */
    const long double moment_s = placer->input->record_samples ? 0 : 0.02L;
    for (unsigned i = 0; i < placer->segment.n_substreams; i++)
        declare_lost(
            placer, &placer->substreams[i],
            MIN(placer->lead - (int64_t)(moment_s * placer->segment.rate_hz) * stride_bits(placer),
                placer->limit));
}

/* Where the count begins anew with each second, a rate that is too high leaves the same gap at
 * the end of each. */
static void check_seconds(const struct placer *placer, struct substream *substream, int64_t gap)
{
    if (gap > 0 && gap == substream->gap_before_second)
        log_repeating(LEVEL_WARNING,
                      "each second of packets holds only %.0Lf samples, so the rest counts as "
                      "missing; check input.sample_rate",
                      placer->segment.rate_hz - (long double)gap / stride_bits(placer));
    substream->gap_before_second = gap;
}

static inline void advance(struct placer *placer, struct substream *substream,
                           const struct packet *packet, int64_t position)
{
    if (substream->unwrap.range_bits > 0)
        unwrap_learn(&substream->unwrap, position, placer->lead, packet->arrival_ns);
    seq_state_advance(&substream->seq_state, packet, position);
    substream->head_seconds = packet->timestamp.seconds;
    substream->advanced_tick = ++placer->tick;
}

/* Extends the segment to a packet, whether or not that is then placed. */
static inline void extend(struct placer *placer, const struct packet *packet, struct range bits)
{
    if (bits.begin >= placer->lead) {
        placer->lead = bits.begin;
        placer->lead_arrival_ns = packet->arrival_ns;
    }
    placer->end = MAX(placer->end, bits.end);
    placer->last_arrival_ns = MAX(placer->last_arrival_ns, packet->arrival_ns);
    placer->has_placed = true;
}

static int64_t date_record(struct placer *placer, const struct packet *packet, struct range bits)
{
    bool is_furthest = bits.begin >= placer->lead;
    int64_t time_ns = timebase_date(placer->timebase, packet, is_furthest);
    if (is_furthest)
        record_pauses_add(&placer->record_pauses, &placer->segment, placer->input->record_samples,
                          bits.begin, time_ns);
    return time_ns;
}

static inline void place(struct placer *placer, struct substream *substream,
                         const struct packet *packet, struct range bits, const uint8_t *payload)
{
    events_add(placer->events,
               (struct seq_event){
                   SEQ_DATA, placer_index(placer, substream), bits, .payload = payload,
                   packet->payload - packet->header_bytes,
                   placer->segment.has_record_times ? date_record(placer, packet, bits) : 0});
    substream_fill(substream, bits, packet);
    placer->counters->packets++;
}

/* Returns whether the sender says that it lost samples within this packet. */
static bool move_head(struct placer *placer, struct substream *substream,
                      const struct packet *packet, int64_t position)
{
    struct seq_state *seq_state = &substream->seq_state;
    int64_t gap = position - (seq_state->position + seq_state->bits);
    /* Some senders leave the flag set, so only its first appearance counts. */
    bool has_loss = packet->has_loss && !substream->had_loss_flag && substream->placed_bits;
    substream->had_loss_flag = packet->has_loss;
    substream->lost_count = has_loss && !seq_state->has_exact_timestamps;
    if (seq_state->counting.has_seconds
            ? packet->timestamp.seconds != substream->head_seconds
            : packet->timestamp.fraction == 0 && seq_state->counting.has_exact_time &&
                  !seq_state->counting.local)
        check_seconds(placer, substream, gap);
    if (substream->n_conflicts)
        substream->quiet_from_bits = substream->placed_bits + 4 * substream->window_bits;
    substream->n_conflicts = 0;
    substream->is_head_conflicting = false;
    advance(placer, substream, packet, position);
    return has_loss && gap == 0;
}

void placer_take_at(struct placer *placer, struct substream *substream, const struct packet *packet,
                    int64_t position)
{
    struct counters *counters = placer->counters;
    int64_t end = position + seq_state_payload_bits(&substream->seq_state, packet);
    struct range bits = {MAX(position, 0), MIN(end, placer->limit)};
    /* This packet may lower the floor. What the old one gave up must not depend on whether a
     * watermark was asked for meanwhile. */
    if (substream_watermark(substream) < placer->lead)
        placer_give_up(placer, substream);
    bool is_spliced =
        position >= substream->seq_state.position && move_head(placer, substream, packet, position);
    extend(placer, packet, (struct range){position, bits.end});
    if (substream_watermark(substream) < placer->lead)
        placer_give_up(placer, substream);

    if (position >= placer->limit || (packet->is_invalid && substream->seq_state.counting.local)) {
        /* Packets past --duration are not counted at all, and a recording's gap is no packet. */
        counters->received--;
    } else if (packet->is_invalid || is_spliced) {
        counters->dropped[DROP_INVALID]++;
    } else if (end <= 0 || (bits.begin - position) % 8 ||
               !ranges_cover(&substream->awaited, bits)) {
        bool is_late = position < 0 || ranges_overlap(&substream->lost, bits);
        counters->dropped[is_late ? DROP_LATE : DROP_DUPLICATE]++;
    } else {
        if (bits.end > placer->watermark + placer->segment.reach_bits)
            placer_report_watermark(placer);
        place(placer, substream, packet, bits, packet->payload + (bits.begin - position) / 8);
    }
    if (placer->end >= placer->limit) {
        placer_report_watermark(placer);
        placer->has_reached_duration |= placer->watermark >= placer->limit;
    }
}

bool placer_take_expected(struct placer *placer, struct substream *substream,
                          const struct packet *packet)
{
    struct seq_state *seq_state = &substream->seq_state;
    struct range bits = {seq_state->position + seq_state->bits};
    bits.end = bits.begin + packet->bits;
    int64_t wrap_bits = 0;
    if (packet->lost_before || packet->is_invalid || packet->has_loss || packet->is_discontinuity ||
        substream->had_loss_flag || substream->n_conflicts ||
        substream->awaited.items[substream->awaited.count - 1].begin != bits.begin ||
        seq_state->position < placer->lead - placer->lag.idle ||
        bits.end > placer->watermark + placer->segment.reach_bits ||
        MAX(bits.end, placer->end) >= MIN(placer->limit, MAX_POSITION) ||
        (seq_state->counting.has_exact_time && !packet->timestamp.fraction) ||
        !seq_state_is_next(seq_state, packet) ||
        (substream->unwrap.range_bits > 0 &&
         (!unwrap_locate(&substream->unwrap, seq_state, bits.begin, placer->lead, packet,
                         &wrap_bits) ||
          wrap_bits)))
        return false;
    if (substream->awaited.count > 1)
        placer_give_up(placer, substream);
    advance(placer, substream, packet, bits.begin);
    extend(placer, packet, bits);
    place(placer, substream, packet, bits, packet->payload);
    return true;
}

static void set_max_gap(struct placer *placer, long double seconds)
{
    placer->max_gap_bits =
        (int64_t)fminl(roundl(seconds * placer->segment.rate_hz), 0x1p59L / stride_bits(placer)) *
        stride_bits(placer);
}

static void age(struct past_end *past, int64_t end, int64_t now_ns, int64_t wait_ns)
{
    if (now_ns - past->since_ns >= wait_ns)
        *past = (struct past_end){past->next_position, end, now_ns};
}

void placer_age(struct placer *placer, int64_t now_ns, int64_t patience_ns)
{
    age(&placer->overtaken, placer->end, now_ns, patience_ns);
    age(&placer->lagging, placer->end, now_ns,
        MAX((int64_t)(placer->input->max_gap * 1e9L), patience_ns));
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

void placer_begin(struct placer *placer, struct lag_limits lag, const char *reason)
{
    long double max_samples = 0x1p62L / stride_bits(placer);
    long double limit = fmaxl(1, roundl(placer->seconds_left * placer->segment.rate_hz));
    /* Part of a block of channels would be of no use. */
    if (placer->segment.channels.count)
        limit = ceill(limit / placer->segment.channels.block) * placer->segment.channels.block;
    placer->limit = limit < max_samples ? (int64_t)limit * stride_bits(placer) : INT64_MAX;
    set_max_gap(placer, placer->input->max_gap);
    placer->lag = lag;
    placer->lead = placer->end = placer->watermark = 0;
    placer->overtaken = placer->lagging = (struct past_end){NO_POSITION, NO_POSITION};
    placer->is_running = true;
    placer->has_placed = false;
    placer->segment.reason = reason;
    events_add(placer->events, (struct seq_event){SEQ_BEGIN, .segment = &placer->segment});
}

void placer_prepare_end(struct placer *placer, const struct split *split)
{
    for (struct substream *substream = placer->substreams;
         substream < placer->substreams + placer->segment.n_substreams; substream++) {
        substream->boundary = MAX(split->position, placer->end);
        substream->grace_packets =
            substream->is_tracked && substream != split->broken
                ? substream->window_bits / substream->seq_state.nominal_bits + 1
                : 0;
    }
}

void placer_cut_off(struct substream *substream, int64_t position)
{
    substream->boundary = MIN(substream->boundary, position);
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
    placer->samples_before += placer->end / stride_bits(placer);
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
