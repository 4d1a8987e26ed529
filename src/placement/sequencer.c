#include "placement/state.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "placement/opening.h"
#include "placement/study.h"

#include <stdlib.h>

/* How long, and in how much memory, the first packets wait for a context packet. */
static const int64_t context_patience_ns = 5 * NS_PER_S;
static const size_t context_patience_bytes = 256 * MIB;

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
        detect_adopt(seq, choice_usual(setup->choice));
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

static void end_segment(struct sequencer *seq)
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

static void begin_segment(struct sequencer *seq, int64_t lag_bits)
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

static size_t opening_length(const struct sequencer *seq)
{
    if (seq->counting.local && seq->setup.n_sources == 1)
        return 1;
    /* A newcomer enters the opening with packets to its name, and must not outrun the others. */
    return (size_t)seq->input->reorder +
           (seq->has_newcomer ? 3U : 1U) * (size_t)PERSISTENT_PACKETS + 1;
}

static bool is_described(const struct sequencer *seq, const struct sender *sender)
{
    return !roster_describe(&seq->roster, &sender->context).missing;
}

static void drop_first_waiting(struct sequencer *seq)
{
    struct held *held = held_remove(&seq->waiting, TAILQ_FIRST(&seq->waiting.list));
    struct sender *sender = roster_find(&seq->roster, held->packet.lane);
    if (held->packet.kind == PACKET_DATA) {
        seq->counters.dropped[is_described(seq, sender) ? DROP_STRAY : DROP_NO_CONTEXT]++;
        sender->waiting--;
    } else {
        seq->protocol->read_context(&held->packet, &sender->context);
        seq->counters.context += held->packet.kind == PACKET_CONTEXT;
    }
    free(held);
}

static void resolve_opening(struct sequencer *seq, bool is_final)
{
    end_segment(seq);
    if (seq->is_done)
        return;
    struct opening opening = {
        .roster = &seq->roster,
        .waiting = &seq->waiting,
        .counting = seq->counting,
        .length = opening_length(seq),
        .least_agreeing = is_final ? 1 + seq->follows_silence : AGREEING_PACKETS,
        .is_first_segment = !seq->has_run,
        .is_live = seq->setup.is_live,
        .has_arrivals = seq->setup.has_arrivals,
        .has_newcomer = seq->has_newcomer,
        .newcomer = seq->newcomer,
        .segment = &seq->segment,
        .lanes = seq->lanes,
    };
    /* A short stretch between two retunes has no later packets to confirm it. */
    for (unsigned i = 0; i < seq->roster.n_senders; i++)
        if (seq->roster.senders[i].is_retuned)
            opening.least_agreeing = 1;

    HELD_FOREACH (held, &seq->waiting)
        if (seq->has_packing && held->packet.kind == PACKET_DATA && !held->is_retuned)
            describe_squeeze(seq, &held->packet, held->payload);

    int rc = opening_resolve(&opening, &seq->error);
    if (rc == 0 && seq->undescribed && !is_described(seq, seq->undescribed))
        rc = roster_refuse_undescribed(&seq->roster, seq->undescribed, &seq->error);
    if (rc <= 0) {
        /* The newest of them may be the start of something, unless nothing follows. */
        size_t count = is_final ? opening.examined : MAX(1, opening.examined / 2);
        while (count-- > 0)
            drop_first_waiting(seq);
    }
    seq->undescribed = NULL;
    for (struct sender *sender = seq->roster.senders;
         sender < seq->roster.senders + seq->roster.n_senders; sender++) {
        sender->waiting = 0;
        sender->is_retuned = sender->is_refused = false;
    }
    held_move_all_before(&seq->waiting, &seq->replay);
    if (rc < 0)
        sequencer_fail(seq);
    if (rc > 0)
        begin_segment(seq, opening.lag_bits);
}

/* The first segment waits for the context of every lane that keeps sending. */
static bool awaits_context(struct sequencer *seq, int64_t now_ns)
{
    const struct sender *before = seq->undescribed;
    seq->undescribed = NULL;
    for (unsigned i = 0; i < seq->roster.n_senders && !seq->has_run; i++) {
        const struct sender *sender = &seq->roster.senders[i];
        if (sender->waiting >= PERSISTENT_PACKETS && !is_described(seq, sender))
            seq->undescribed = sender;
    }
    if (!seq->undescribed)
        return false;
    if (!before)
        seq->undescribed_since_ns = now_ns;
    if (!seq->setup.is_live)
        return seq->waiting.bytes < context_patience_bytes;
    while (seq->waiting.bytes > context_patience_bytes)
        drop_first_waiting(seq);
    return now_ns - seq->undescribed_since_ns < context_patience_ns;
}

static void wait_in_opening(struct sequencer *seq, const struct packet *packet)
{
    bool is_wanted = roster_wants(&seq->roster, packet->lane);
    struct sender *sender = is_wanted ? roster_find(&seq->roster, packet->lane) : NULL;
    if (!sender) {
        seq->counters.dropped[DROP_FOREIGN]++;
        /* Other traffic must not fill the roster and so keep the real lanes out. */
        if (is_wanted && seq->waiting.count)
            resolve_opening(seq, false);
        return;
    }
    held_append(&seq->waiting, packet)->is_retuned = sender->is_retuned;
    seq->last_arrival_ns = MAX(seq->last_arrival_ns, packet->arrival_ns);
    if (++sender->waiting >= opening_length(seq) && !awaits_context(seq, packet->arrival_ns))
        resolve_opening(seq, false);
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
        wait_in_opening(seq, packet);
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
            resolve_opening(seq, true);
        else if (!doubt_conclude(seq))
            break;
        run_replay(seq);
    }
    end_segment(seq);
    seq->is_opening = true;
}

void sequencer_pass_time(struct sequencer *seq, int64_t horizon_ns)
{
    if (!seq->setup.is_live || (!seq->is_running && !seq->waiting.count && !seq->unread.count) ||
        seq->is_done ||
        (double)horizon_ns - (double)seq->last_arrival_ns <= (double)seq->input->max_gap * 1e9 ||
        awaits_context(seq, horizon_ns))
        return;
    if (seq->unread.count)
        detect_conclude(seq);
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
        detect_take(seq, packet);
    else
        sequencer_take(seq, packet);
}

void sequencer_finish(struct sequencer *seq)
{
    if (seq->unread.count && !seq->is_done)
        detect_conclude(seq);
    awaits_context(seq, seq->last_arrival_ns);
    flush(seq);
}
