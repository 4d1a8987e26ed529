#include "placement/state.h"

#include "base/memory.h"

#include <stdlib.h>

struct sequencer *sequencer_create(const struct sequencer_setup *setup)
{
    struct sequencer *seq = memory_new(1, sizeof(*seq));
    seq->setup = *setup;
    seq->input = &setup->config->input;
    roster_init(&seq->roster, config_ref(setup->config));
    held_init(&seq->unread);
    held_init(&seq->waiting);
    held_init(&seq->doubts);
    held_init(&seq->replay);
    seq->seconds_left =
        setup->config->duration > 0 && !setup->is_live ? setup->config->duration : INFINITY;
    seq->is_opening = true;
    seq->reason = "the input began";
    if (atomic_load(&setup->choice->protocol))
        recognise_adopt(seq, choice_usual(setup->choice));
    return seq;
}

void sequencer_destroy(struct sequencer *seq)
{
    if (!seq)
        return;
    for (unsigned i = 0; i < seq->segment.n_lanes; i++)
        lane_close(&seq->lanes[i]);
    held_clear(&seq->unread);
    held_clear(&seq->waiting);
    held_clear(&seq->doubts);
    held_clear(&seq->replay);
    config_unref(seq->roster.config);
    free(seq);
}

static int64_t instant_bits(const struct sequencer *seq)
{
    return segment_instant_bits(&seq->segment);
}

static void add_lane_counts(const struct sequencer *seq, struct counters *counters)
{
    for (const struct lane *lane = seq->lanes; lane < seq->lanes + seq->segment.n_lanes; lane++) {
        counters->bytes += (uint64_t)lane->placed_bits / 8;
        counters->samples += (uint64_t)(lane->placed_bits / instant_bits(seq)) * lane->n_signals;
        counters->samples_missing +=
            (uint64_t)(lane->lost_bits / instant_bits(seq)) * lane->n_signals;
    }
}

struct counters sequencer_counters(const struct sequencer *seq)
{
    struct counters counters = seq->counters;
    counters.held = seq->unread.count + seq->waiting.count + seq->doubts.count + seq->replay.count -
                    seq->unread.notes - seq->waiting.notes - seq->replay.notes;
    add_lane_counts(seq, &counters);
    return counters;
}

int64_t sequencer_settled(struct sequencer *seq)
{
    int64_t settled = seq->end;
    for (struct lane *lane = seq->lanes; lane < seq->lanes + seq->segment.n_lanes; lane++) {
        admit_give_up(seq, lane, admit_floor(seq, lane));
        settled = MIN(settled, lane_settled(lane));
    }
    return settled;
}

bool sequencer_is_done(const struct sequencer *seq)
{
    return seq->is_done;
}

const struct error *sequencer_error(const struct sequencer *seq)
{
    return seq->has_failed ? &seq->error : NULL;
}

double sequencer_clock_offset_s(const struct sequencer *seq)
{
    if (!seq->is_running || seq->is_opening || !seq->setup.has_arrivals)
        return NAN;
    return (double)((long double)segment_time_ns(&seq->segment, seq->end / instant_bits(seq)) -
                    seq->last_arrival_ns) *
           1e-9;
}

void sequencer_reconfigure(struct sequencer *seq, const struct config *config)
{
    config_unref(seq->roster.config);
    seq->roster.config = config_ref(config);
    if (seq->is_running)
        roster_hold_signals(&seq->roster, &seq->segment);
}

void sequencer_fail(struct sequencer *seq)
{
    seq->is_done = seq->has_failed = true;
}

void sequencer_end_segment(struct sequencer *seq)
{
    if (!seq->is_running)
        return;
    for (unsigned i = 0; i < seq->segment.n_lanes; i++)
        admit_give_up(seq, &seq->lanes[i], seq->end);
    seq->setup.sink.end(seq->setup.sink.user, seq->end);

    add_lane_counts(seq, &seq->counters);
    while (seq->segment.n_lanes)
        lane_close(&seq->lanes[--seq->segment.n_lanes]);
    seq->seconds_left -= seq->end / (seq->segment.rate_hz * instant_bits(seq));
    seq->is_done |= seq->end >= seq->limit;
    seq->is_running = false;
}

static void allow_gaps(struct sequencer *seq, long double seconds)
{
    seq->gap_bits =
        (int64_t)fminl(roundl(seconds * seq->segment.rate_hz), 0x1p59L / instant_bits(seq)) *
        instant_bits(seq);
}

void sequencer_begin_segment(struct sequencer *seq, int64_t lag_bits)
{
    long double most_samples = 0x1p62L / instant_bits(seq), rate_hz = seq->segment.rate_hz;
    long double limit = fmaxl(1, roundl(seq->seconds_left * rate_hz));
    seq->limit = limit < most_samples ? (int64_t)limit * instant_bits(seq) : INT64_MAX;
    allow_gaps(seq, seq->input->max_gap);
    seq->lag_bits = lag_bits;
    seq->lead = seq->end = 0;
    seq->is_running = seq->has_run = true;
    seq->is_opening = seq->has_placed = seq->has_newcomer = seq->follows_silence = false;
    seq->segment.reason = seq->reason;
    seq->setup.sink.begin(seq->setup.sink.user, &seq->segment);
}

void sequencer_cut(struct sequencer *seq, int64_t position, const char *reason)
{
    seq->is_opening = true;
    seq->cut = position;
    seq->reason = reason;
    for (struct lane *lane = seq->lanes; lane < seq->lanes + seq->segment.n_lanes; lane++)
        lane->stragglers = lane->is_tracked ? lane->window_bits / lane->track.usual_bits + 1 : 0;
    doubt_hand_over(seq);
}

static void take(struct sequencer *seq, const struct packet *packet)
{
    if (packet->kind != PACKET_DATA) {
        describe_context(seq, packet);
        return;
    }
    /* One that must wait stays as it came, since its context may yet change. */
    struct packet squeezed;
    const struct packet *tight = packet;
    if (seq->has_packing) {
        squeezed = *packet;
        describe_squeeze(seq, &squeezed, seq->squeezed);
        tight = &squeezed;
    }
    if (seq->is_opening ? !admit_straggler(seq, tight) : !admit_packet(seq, tight))
        waiting_add(seq, packet);
}

static void run_replay(struct sequencer *seq)
{
    while (seq->replay.count && !seq->is_done) {
        struct held *held = held_remove(&seq->replay, TAILQ_FIRST(&seq->replay.list));
        take(seq, &held->packet);
        free(held);
    }
}

/* Reaches a verdict on everything that is held, with no further packets to go by. */
static void flush(struct sequencer *seq)
{
    while (!seq->is_done) {
        if (seq->waiting.count)
            waiting_resolve(seq, true);
        else if (!doubt_conclude(seq))
            break;
        run_replay(seq);
    }
    sequencer_end_segment(seq);
    seq->is_opening = true;
}

void sequencer_pass_time(struct sequencer *seq, int64_t horizon_ns)
{
    if (!seq->setup.is_live || (!seq->is_running && !seq->waiting.count && !seq->unread.count) ||
        seq->is_done ||
        (double)horizon_ns - (double)seq->last_arrival_ns <= (double)seq->input->max_gap * 1e9 ||
        waiting_needs_context(seq, horizon_ns))
        return;
    if (seq->unread.count)
        recognise_conclude(seq);
    /* On a network, a lone packet before the silence is as likely a stray as one after it. */
    seq->follows_silence |= !seq->is_running;
    flush(seq);
    seq->follows_silence = true;
    if (seq->has_run)
        seq->reason = "the input was silent for longer than input.max_gap";
}

void sequencer_take(struct sequencer *seq, const struct packet *packet)
{
    if (packet->kind == PACKET_DATA && packet->traits)
        describe_traits(seq, packet);
    if (packet->kind == PACKET_DROP)
        seq->counters.dropped[packet->cause]++;
    else if (packet->kind == PACKET_OTHER)
        seq->counters.context++;
    else if (seq->is_done)
        seq->counters.received -= packet->kind != PACKET_NOTE;
    else
        take(seq, packet);
    run_replay(seq);
}

static void take_mark(struct sequencer *seq, enum slice_mark mark)
{
    if (seq->is_running)
        allow_gaps(seq, mark == MARK_LEAP ? INFINITY : seq->input->max_gap);
    if (mark == MARK_LEAP)
        return;
    /* Other files' reads end anywhere, but the marked one's end at the mark. */
    const struct lane *marked =
        seq->counting.local && seq->is_running ? admit_find_lane(seq, 0) : NULL;
    seq->setup.sink.mark(seq->setup.sink.user, mark,
                         marked ? marked->track.position + marked->track.bits : seq->end);
}

void sequencer_feed(struct sequencer *seq, const struct packet *packet)
{
    sequencer_pass_time(seq, packet->arrival_ns);
    if (seq->is_done)
        return;
    seq->counters.received += packet->kind != PACKET_NOTE && packet->kind != PACKET_MARK;
    if (packet->kind == PACKET_MARK)
        take_mark(seq, (enum slice_mark)packet->count);
    else if (packet->kind == PACKET_NOTE && !seq->protocol)
        held_append(&seq->unread, packet);
    else if (packet->kind == PACKET_UNREAD)
        recognise_take(seq, packet);
    else
        sequencer_take(seq, packet);
}

void sequencer_finish(struct sequencer *seq)
{
    if (seq->unread.count && !seq->is_done)
        recognise_conclude(seq);
    waiting_needs_context(seq, seq->last_arrival_ns);
    flush(seq);
}
