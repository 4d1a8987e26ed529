/* Probation holds the packets that do not fit the running segment. If enough of them agree with
 * each other, they show a burst of loss, a restart or a new substream. Otherwise they time out and
 * are dropped. */
#include "sequencer/state.h"

#include "base/log.h"
#include "sequencer/estimate.h"

#include <stdlib.h>

/* The packets on probation that agree with one given packet. */
struct cluster {
    struct seq_state seq_state; /* has the given packet as its head */
    size_t count;               /* of distinct positions, at most PERSISTENT_PACKETS */
    struct held *lowest;
};

static void drop(struct sequencer *seq, struct held *held, enum drop_cause cause)
{
    seq->counters.dropped[cause]++;
    free(held_remove(&seq->probation, held));
}

static bool agrees(const struct sequencer *seq, const struct seq_state *seq_state,
                   uint32_t substream_id, const struct held *held, int64_t *position)
{
    return held->packet.substream == substream_id &&
           seq_state_locate(seq_state, &held->packet, position) == FIT_OK &&
           llabs(*position) <= estimate_agreement_bits(seq_state, seq->input->reorder);
}

static struct cluster find_cluster(struct sequencer *seq, const struct substream *substream,
                                   const struct packet *packet)
{
    struct seq_state blank = {
        .counting = seq->counting,
        .stride_bits = (unsigned)segment_stride_bits(&seq->segment),
    };
    struct cluster cluster = {
        .seq_state = seq_state_restart(substream ? &substream->seq_state : &blank, packet)};
    int64_t seen[PERSISTENT_PACKETS], position, lowest = INT64_MAX;
    HELD_FOREACH (held, &seq->probation) {
        /* Late packets are no sign of a restart, however many of them agree. */
        if (held->probation.cause == DROP_LATE ||
            !agrees(seq, &cluster.seq_state, packet->substream, held, &position))
            continue;
        size_t at = 0;
        while (at < cluster.count && seen[at] != position)
            at++;
        if (at == cluster.count && at < PERSISTENT_PACKETS)
            seen[cluster.count++] = position;
        if (position < lowest) {
            lowest = position;
            cluster.lowest = held;
        }
    }
    return cluster;
}

/* Moves the cluster's packets to the front of `replay`. */
static void replay_cluster(struct sequencer *seq, const struct cluster *cluster,
                           uint32_t substream_id)
{
    struct held_queue members;
    int64_t position;
    held_init(&members);
    HELD_FOREACH (held, &seq->probation)
        if (agrees(seq, &cluster->seq_state, substream_id, held, &position))
            held_move(&seq->probation, held, &members);
    held_move_all_before(&members, &seq->replay);
}

static void drop_substream(struct sequencer *seq, uint32_t substream_id, enum drop_cause cause)
{
    HELD_FOREACH (held, &seq->probation)
        if (held->packet.substream == substream_id)
            drop(seq, held, cause);
}

/* Starts a new segment that includes this substream. If the substream cannot join the others, drops
 * its packets instead. */
static void begin_new_substream(struct sequencer *seq, uint32_t id)
{
    struct substream_entry *entry = substream_table_find(&seq->table, id);
    struct description own = {.missing = CONTEXT_FORMAT};
    struct description others = {.format = seq->segment.format,
                                 .rate_hz = seq->segment.rate_hz,
                                 .interleave = seq->segment.interleave,
                                 .inverted = seq->segment.inverted};
    if (entry)
        own = substream_table_describe(&seq->table, &entry->context);
    bool has_room = substream_table_is_fixed(&seq->table) ||
                    (seq->segment.n_substreams < MAX_SUBSTREAMS &&
                     seq->segment.n_signals + seq->segment.interleave <= MAX_SIGNALS);

    if (own.missing || !description_matches(&own, &others) || !has_room) {
        enum drop_cause cause = own.missing ? DROP_NO_CONTEXT : DROP_FOREIGN;
        log_repeating(LEVEL_WARNING, "signal %u is left out: %s", id,
                      own.missing ? "no context packet describes it"
                      : has_room  ? "its rate or format differs from the others'"
                                  : "there are too many signals");
        if (entry) {
            entry->is_refused = true;
            entry->refusal = cause;
        }
        drop_substream(seq, id, cause);
        return;
    }
    sequencer_split(seq, seq->end, "a new signal began");
    seq->has_new_substream = true;
    seq->new_substream = id;
}

/* Accepts the jump to a cluster. A forward jump of up to input.max_gap is loss, and any other jump
 * starts a new segment. Returns false, and does nothing, if the cluster lies behind the window and
 * has fewer than `min_behind` packets. */
static bool resolve_jump(struct sequencer *seq, struct substream *substream,
                         const struct cluster *cluster, size_t min_behind)
{
    const struct packet *first = &cluster->lowest->packet;
    int64_t position;
    enum fit fit = seq_state_locate(&substream->seq_state, first, &position);
    int64_t gap = position - (substream->seq_state.position + substream->seq_state.bits);
    if (fit == FIT_OK && position < substream->seq_state.position - substream->window_bits &&
        cluster->count < min_behind)
        return false;

    /* A short counter that restarts looks like one that jumps ahead to its wrap, so a jump to count
     * 0 is taken as a restart. */
    bool from_zero = first->count == 0 && !substream->seq_state.has_precise_timestamps &&
                     gap > substream->window_bits;
    bool has_drifted = fit == FIT_OK && admit_has_drifted(seq, substream, first, position);
    if (fit == FIT_OK && gap >= 0 && gap <= seq->max_gap_bits && !from_zero && !has_drifted) {
        substream->collisions = 0;
        struct held *held = held_remove(&seq->probation, cluster->lowest);
        admit_at(seq, substream, &held->packet, position);
        free(held);
        replay_cluster(seq, cluster, substream->id);
        return true;
    }
    collision_report_restart(seq, substream, first);
    const char *reason = "the sender restarted";
    if (fit == FIT_WRONG_SIZE)
        reason = "the packet size changed";
    else if (has_drifted || fit == FIT_CLOCK_STEP)
        reason = "timestamps moved more than input.max_clock_error from the counted time";
    else if (fit == FIT_OK && gap > seq->max_gap_bits && !from_zero)
        reason = "the counter jumped further than input.max_gap";
    /* Some of the new segment's packets may have overtaken the old segment's last ones, or seemed
     * late for its gaps. Mark them as just held, or probation_requeue would drop them. */
    HELD_FOREACH (held, &seq->probation)
        if (agrees(seq, &cluster->seq_state, held->packet.substream, held, &position) &&
            (held->packet.substream == substream->id || held->probation.cause == DROP_LATE))
            held->probation = (struct probation){DROP_STRAY, seq->tick};
    sequencer_split(seq, seq->end, reason);
    substream->grace_packets = 0;
    return true;
}

void probation_hold(struct sequencer *seq, struct substream *substream, const struct packet *packet,
                    enum drop_cause cause, bool is_early)
{
    const struct substream_entry *entry = NULL;
    if (!substream && !substream_table_wants(&seq->table, packet->substream)) {
        seq->counters.dropped[DROP_FOREIGN]++;
        return;
    }
    if (!substream && (entry = substream_table_find(&seq->table, packet->substream)) &&
        entry->is_refused) {
        seq->counters.dropped[entry->refusal]++;
        return;
    }
    /* Drop it: ending an empty segment would replay the same packets forever. */
    if (!seq->has_placed) {
        seq->counters.dropped[cause]++;
        return;
    }

    size_t capacity = (size_t)(MIN(seq->input->reorder, 1024) + 32 +
                               2L * PERSISTENT_PACKETS * (seq->segment.n_substreams + 1));
    struct held *oldest = TAILQ_FIRST(&seq->probation.list);
    if (seq->probation.count >= capacity)
        drop(seq, oldest, oldest->probation.cause);
    held_append(&seq->probation, packet)->probation =
        (struct probation){cause, seq->tick, is_early};

    if (substream && packet->flow != substream->flow && cause != DROP_LATE &&
        (cause == DROP_DUPLICATE || find_cluster(seq, substream, packet).count >= AGREEING_PACKETS))
        collision_report_conflict(seq, substream, packet);
    if (seq->is_done || (substream && ++substream->consecutive_held < AGREEING_PACKETS))
        return;
    struct cluster cluster = find_cluster(seq, substream, packet);
    if (substream && cluster.count >= AGREEING_PACKETS)
        resolve_jump(seq, substream, &cluster, PERSISTENT_PACKETS);
    else if (!substream && cluster.count >= PERSISTENT_PACKETS)
        begin_new_substream(seq, packet->substream);
}

/* Whether a held packet can be admitted now that the head has advanced. A stray just beyond the
 * window must not be admitted merely because the head slowly approaches it. So the packet must be
 * early (see struct probation), or nearer to the head than the head has just jumped, which makes it
 * one of the first packets after a loss. */
static bool fits_now(const struct sequencer *seq, const struct substream *substream,
                     const struct held *held, int64_t old_head)
{
    int64_t position, head = substream->seq_state.position;
    if (held->packet.substream != substream->id || held->probation.cause != DROP_STRAY ||
        seq_state_locate(&substream->seq_state, &held->packet, &position) != FIT_OK ||
        position <= old_head ||
        position - (head + substream->seq_state.bits) >
            MIN(substream->window_bits, seq->max_gap_bits))
        return false;
    return held->probation.is_early || llabs(position - head) < head - old_head;
}

void probation_review(struct sequencer *seq, struct substream *substream, int64_t old_head)
{
    uint64_t timeout =
        (uint64_t)(seq->input->reorder + PERSISTENT_PACKETS) * seq->segment.n_substreams;
    struct held_queue fitting;
    held_init(&fitting);
    HELD_FOREACH (held, &seq->probation) {
        if (fits_now(seq, substream, held, old_head))
            held_move(&seq->probation, held, &fitting);
        else if (seq->tick - held->probation.tick > timeout)
            drop(seq, held, held->probation.cause);
    }
    held_move_all_before(&fitting, &seq->replay);
}

bool probation_finish(struct sequencer *seq)
{
    HELD_FOREACH (held, &seq->probation) {
        struct substream *substream = admit_find_substream(seq, held->packet.substream);
        if (!substream || !substream->is_tracked || held->probation.tick < substream->advanced_tick)
            continue;
        struct cluster cluster = find_cluster(seq, substream, &held->packet);
        if (cluster.count > 1 && resolve_jump(seq, substream, &cluster, AGREEING_PACKETS))
            return true;
    }
    HELD_FOREACH (held, &seq->probation)
        drop(seq, held, held->probation.cause);
    return false;
}

void probation_requeue(struct sequencer *seq)
{
    struct held_queue recent;
    held_init(&recent);
    HELD_FOREACH (held, &seq->probation) {
        const struct substream *substream = admit_find_substream(seq, held->packet.substream);
        if (held->probation.cause == DROP_LATE ||
            (substream && substream->is_tracked && held->probation.tick < substream->advanced_tick))
            drop(seq, held, held->probation.cause);
        else
            held_move(&seq->probation, held, &recent);
    }
    held_move_all_before(&recent, &seq->replay);
}
