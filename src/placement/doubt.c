#include "placement/state.h"

#include "base/log.h"
#include "placement/study.h"

#include <stdlib.h>

/* The doubts that agree with one packet. */
struct cluster {
    struct track track; /* with that packet as its head */
    size_t count;       /* not counting repeats, and at most PERSISTENT_PACKETS */
    struct held *lowest;
};

static void drop(struct sequencer *seq, struct held *held, enum drop_cause cause)
{
    seq->counters.dropped[cause]++;
    free(held_remove(&seq->doubts, held));
}

static bool agrees(const struct sequencer *seq, const struct track *track, uint32_t lane_id,
                   const struct held *held, int64_t *position)
{
    return held->packet.lane == lane_id && track_locate(track, &held->packet, position) == FIT_OK &&
           llabs(*position) <= study_nearness_bits(track, seq->input->reorder);
}

static struct cluster find_cluster(struct sequencer *seq, const struct lane *lane,
                                   const struct packet *packet)
{
    struct track blank = {
        .counting = seq->counting,
        .instant_bits = (unsigned)segment_instant_bits(&seq->segment),
    };
    struct cluster cluster = {.track = track_restart(lane ? &lane->track : &blank, packet)};
    int64_t seen[PERSISTENT_PACKETS], position, lowest = INT64_MAX;
    HELD_FOREACH (held, &seq->doubts) {
        /* However many come late together, they are no sign of a restart. */
        if (held->doubt.cause == DROP_LATE ||
            !agrees(seq, &cluster.track, packet->lane, held, &position))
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

/* Sends the cluster through again, ahead of what `replay` holds already. */
static void replay_cluster(struct sequencer *seq, const struct cluster *cluster, uint32_t lane_id)
{
    struct held_queue members;
    int64_t position;
    held_init(&members);
    HELD_FOREACH (held, &seq->doubts)
        if (agrees(seq, &cluster->track, lane_id, held, &position))
            held_move(&seq->doubts, held, &members);
    held_move_all_before(&members, &seq->replay);
}

static void drop_lane(struct sequencer *seq, uint32_t lane_id, enum drop_cause cause)
{
    HELD_FOREACH (held, &seq->doubts)
        if (held->packet.lane == lane_id)
            drop(seq, held, cause);
}

static void begin_newcomer(struct sequencer *seq, uint32_t id)
{
    struct roster_entry *entry = roster_find(&seq->roster, id);
    struct description own = {.missing = CONTEXT_FORMAT};
    struct description others = {.format = seq->segment.format,
                                 .rate_hz = seq->segment.rate_hz,
                                 .interleave = seq->segment.interleave,
                                 .inverted = seq->segment.inverted};
    if (entry)
        own = roster_describe(&seq->roster, &entry->context);
    bool has_room = roster_is_fixed(&seq->roster) ||
                    (seq->segment.n_lanes < MAX_LANES &&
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
        drop_lane(seq, id, cause);
        return;
    }
    sequencer_cut(seq, seq->end, "a new signal began");
    seq->has_newcomer = true;
    seq->newcomer = id;
}

/* Acts on a cluster of at least `least` packets, or `least_behind` where it lies far behind. */
static bool settle_jump(struct sequencer *seq, struct lane *lane, const struct cluster *cluster,
                        size_t least_behind)
{
    const struct packet *first = &cluster->lowest->packet;
    int64_t position;
    enum fit fit = track_locate(&lane->track, first, &position);
    int64_t gap = position - (lane->track.position + lane->track.bits);
    if (fit == FIT_OK && position < lane->track.position - lane->window_bits &&
        cluster->count < least_behind)
        return false;

    /* A short counter that restarts looks like one that jumps ahead to its wrap. */
    bool from_zero = first->count == 0 && !lane->track.is_timed && gap > lane->window_bits;
    bool has_drifted = fit == FIT_OK && admit_has_drifted(seq, lane, first, position);
    if (fit == FIT_OK && gap >= 0 && gap <= seq->gap_bits && !from_zero && !has_drifted) {
        lane->rivalry = 0;
        struct held *held = held_remove(&seq->doubts, cluster->lowest);
        admit_at(seq, lane, &held->packet, position);
        free(held);
        replay_cluster(seq, cluster, lane->id);
        return true;
    }
    rival_note_restart(seq, lane, first);
    const char *reason = "the sender restarted";
    if (fit == FIT_WRONG_SIZE)
        reason = "the packet size changed";
    else if (has_drifted || fit == FIT_CLOCK_STEP)
        reason = "timestamps moved more than input.max_clock_error from the counted time";
    else if (fit == FIT_OK && gap > seq->gap_bits && !from_zero)
        reason = "the counter jumped further than input.max_gap";
    /* Some of the cluster may have overtaken the old segment's last packets, or seemed to belong in
     * its holes. */
    HELD_FOREACH (held, &seq->doubts)
        if (agrees(seq, &cluster->track, held->packet.lane, held, &position) &&
            (held->packet.lane == lane->id || held->doubt.cause == DROP_LATE))
            held->doubt = (struct doubt){DROP_STRAY, seq->tick};
    sequencer_cut(seq, seq->end, reason);
    lane->stragglers = 0;
    return true;
}

void doubt_hold(struct sequencer *seq, struct lane *lane, const struct packet *packet,
                enum drop_cause cause, bool is_early)
{
    const struct roster_entry *entry = NULL;
    if (!lane && !roster_wants(&seq->roster, packet->lane)) {
        seq->counters.dropped[DROP_FOREIGN]++;
        return;
    }
    if (!lane && (entry = roster_find(&seq->roster, packet->lane)) && entry->is_refused) {
        seq->counters.dropped[entry->refusal]++;
        return;
    }
    /* Before its first packet a segment cannot end, or the same opening would come round again. */
    if (!seq->has_placed) {
        seq->counters.dropped[cause]++;
        return;
    }

    size_t room = (size_t)(MIN(seq->input->reorder, 1024) + 32 +
                           2L * PERSISTENT_PACKETS * (seq->segment.n_lanes + 1));
    struct held *oldest = TAILQ_FIRST(&seq->doubts.list);
    if (seq->doubts.count >= room)
        drop(seq, oldest, oldest->doubt.cause);
    held_append(&seq->doubts, packet)->doubt = (struct doubt){cause, seq->tick, is_early};

    if (lane && packet->flow != lane->flow && cause != DROP_LATE &&
        (cause == DROP_DUPLICATE || find_cluster(seq, lane, packet).count >= AGREEING_PACKETS))
        rival_note_dissent(seq, lane, packet);
    if (seq->is_done || (lane && ++lane->doubts_in_a_row < AGREEING_PACKETS))
        return;
    struct cluster cluster = find_cluster(seq, lane, packet);
    if (lane && cluster.count >= AGREEING_PACKETS)
        settle_jump(seq, lane, &cluster, PERSISTENT_PACKETS);
    else if (!lane && cluster.count >= PERSISTENT_PACKETS)
        begin_newcomer(seq, packet->lane);
}

/* A stray just beyond the window must not be let in merely because the head creeps up on it. A
 * packet that the head has leapt towards was the first of several after a loss. */
static bool fits_now(const struct sequencer *seq, const struct lane *lane, const struct held *held,
                     int64_t old_head)
{
    int64_t position, head = lane->track.position;
    if (held->packet.lane != lane->id || held->doubt.cause != DROP_STRAY ||
        track_locate(&lane->track, &held->packet, &position) != FIT_OK || position <= old_head ||
        position - (head + lane->track.bits) > MIN(lane->window_bits, seq->gap_bits))
        return false;
    return held->doubt.is_early || llabs(position - head) < head - old_head;
}

void doubt_review(struct sequencer *seq, struct lane *lane, int64_t old_head)
{
    uint64_t patience = (uint64_t)(seq->input->reorder + PERSISTENT_PACKETS) * seq->segment.n_lanes;
    struct held_queue fitting;
    held_init(&fitting);
    HELD_FOREACH (held, &seq->doubts) {
        if (fits_now(seq, lane, held, old_head))
            held_move(&seq->doubts, held, &fitting);
        else if (seq->tick - held->doubt.tick > patience)
            drop(seq, held, held->doubt.cause);
    }
    held_move_all_before(&fitting, &seq->replay);
}

bool doubt_conclude(struct sequencer *seq)
{
    HELD_FOREACH (held, &seq->doubts) {
        struct lane *lane = admit_find_lane(seq, held->packet.lane);
        if (!lane || !lane->is_tracked || held->doubt.tick < lane->advanced_tick)
            continue;
        struct cluster cluster = find_cluster(seq, lane, &held->packet);
        if (cluster.count > 1 && settle_jump(seq, lane, &cluster, AGREEING_PACKETS))
            return true;
    }
    HELD_FOREACH (held, &seq->doubts)
        drop(seq, held, held->doubt.cause);
    return false;
}

void doubt_hand_over(struct sequencer *seq)
{
    struct held_queue recent;
    held_init(&recent);
    HELD_FOREACH (held, &seq->doubts) {
        const struct lane *lane = admit_find_lane(seq, held->packet.lane);
        if (held->doubt.cause == DROP_LATE ||
            (lane && lane->is_tracked && held->doubt.tick < lane->advanced_tick))
            drop(seq, held, held->doubt.cause);
        else
            held_move(&seq->doubts, held, &recent);
    }
    held_move_all_before(&recent, &seq->replay);
}
