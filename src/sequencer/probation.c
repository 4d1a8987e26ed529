#include "sequencer/probation.h"

#include "sequencer/estimate.h"

#include <stdlib.h>
#include <string.h>

/* The packets on probation that agree with one given packet. */
struct cluster {
    struct seq_state seq_state; /* has the given packet as its head */
    size_t count;               /* of distinct positions, at most PERSISTENT_PACKETS */
    struct held *lowest;
};

void probation_begin(struct probation *probation, struct counting counting)
{
    probation->counting = counting;
    memset(probation->streaks, 0, sizeof(probation->streaks));
}

static void drop(struct probation *probation, struct held *held, enum drop_cause cause)
{
    probation->counters->dropped[cause]++;
    held_delete(&probation->queue, held);
}

static bool agrees(const struct probation *probation, const struct seq_state *seq_state,
                   uint32_t substream_id, const struct held *held, int64_t *position)
{
    return held->packet.substream == substream_id &&
           seq_state_agrees(seq_state, &held->packet, probation->placer->input->reorder, position);
}

static struct cluster find_cluster(struct probation *probation, const struct substream *substream,
                                   const struct packet *packet)
{
    struct seq_state blank = {
        .counting = probation->counting,
        .stride_bits = (unsigned)segment_stride_bits(&probation->placer->segment),
    };
    struct cluster cluster = {
        .seq_state = seq_state_restart(substream ? &substream->seq_state : &blank, packet)};
    int64_t seen[PERSISTENT_PACKETS], position, lowest = INT64_MAX;
    HELD_FOREACH (held, &probation->queue) {
        /* Late packets are no sign of a restart, however many of them agree. */
        if (held->probation.cause == DROP_LATE ||
            !agrees(probation, &cluster.seq_state, packet->substream, held, &position))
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

size_t probation_count_agreeing(struct probation *probation, const struct substream *substream,
                                const struct packet *packet)
{
    return find_cluster(probation, substream, packet).count;
}

/* Moves the cluster's packets to the front of `replay`. */
static void replay_cluster(struct probation *probation, const struct cluster *cluster,
                           uint32_t substream_id)
{
    struct held_queue members;
    int64_t position;
    held_init(&members, NULL);
    HELD_FOREACH (held, &probation->queue)
        if (agrees(probation, &cluster->seq_state, substream_id, held, &position))
            held_move(&probation->queue, held, &members);
    held_move_all_before(&members, probation->replay);
}

void probation_drop_substream(struct probation *probation, uint32_t id, enum drop_cause cause)
{
    HELD_FOREACH (held, &probation->queue)
        if (held->packet.substream == id)
            drop(probation, held, cause);
}

void probation_drop_out_of_step(struct probation *probation, uint32_t id)
{
    HELD_FOREACH (held, &probation->queue)
        if (held->packet.substream == id &&
            admission_out_of_step_s(probation->placer, &held->packet) != 0)
            drop(probation, held, held->probation.cause);
}

/* Accepts the jump to a cluster. A forward jump of up to input.max_gap is loss, and any other jump
 * starts a new segment. There is no jump if the cluster lies behind the window and has fewer than
 * `min_behind` packets. */
static struct jump judge_jump(struct probation *probation, struct substream *substream,
                              const struct cluster *cluster, size_t min_behind)
{
    const struct placer *placer = probation->placer;
    const struct packet *first = &cluster->lowest->packet;
    struct jump jump = {substream, .reason = "the sender restarted", .origin = first->origin};
    enum fit fit = seq_state_locate(&substream->seq_state, first, &jump.position);
    bool is_pause = fit == FIT_PAUSE;
    fit = is_pause ? FIT_OK : fit;
    jump.position += cluster->lowest->probation.tick >= substream->advanced_tick
                         ? cluster->lowest->probation.wrap_bits
                         : 0;
    int64_t gap = jump.position - (substream->seq_state.position + substream->seq_state.bits);
    if (fit == FIT_OK && jump.position < substream->seq_state.position - substream->window_bits &&
        cluster->count < min_behind)
        return (struct jump){0};

    /* A short counter that restarts looks like one that jumps ahead to its wrap, so a jump to count
     * 0 is taken as a restart. */
    bool from_zero = counting_value(&probation->counting, first->count) <= 0 &&
                     !substream->seq_state.has_precise_timestamps && gap > substream->window_bits;
    bool has_drifted =
        fit == FIT_OK && admission_has_drifted(placer, substream, first, jump.position);
    /* However long a signal was away, the others show that its count is right. */
    bool is_in_step = jump.position <= placer->end + substream->window_bits &&
                      jump.position >= placer->lead - placer->lag.sending &&
                      !placer_is_sending(placer, substream);
    if (fit == FIT_OK && gap >= 0 && (gap <= placer->max_gap_bits || is_in_step) && !from_zero &&
        !has_drifted) {
        jump.first = held_remove(&probation->queue, cluster->lowest);
        replay_cluster(probation, cluster, substream->id);
        return jump;
    }
    if (fit == FIT_WRONG_SIZE)
        jump.reason = "the packet size changed";
    else if (fit == FIT_CLOCK_STEP && substream->seq_state.has_exact_timestamps)
        jump.reason = "timestamps stepped back";
    else if (has_drifted || fit == FIT_CLOCK_STEP)
        jump.reason = "timestamps moved more than input.max_clock_error from the counted time";
    else if (fit == FIT_OK && gap > placer->max_gap_bits && !from_zero)
        jump.reason = is_pause ? "timestamps jumped further than input.max_gap"
                               : "the counter jumped further than input.max_gap";
    /* Some of the new segment's packets may have overtaken the old segment's last ones, or seemed
     * late for its gaps. Mark them as just held, or probation_requeue would drop them. */
    int64_t position;
    HELD_FOREACH (held, &probation->queue)
        if (agrees(probation, &cluster->seq_state, held->packet.substream, held, &position) &&
            (held->packet.substream == substream->id || held->probation.cause == DROP_LATE))
            held->probation = (struct on_probation){DROP_STRAY, .tick = placer->tick};
    return jump;
}

unsigned probation_streak(const struct probation *probation, const struct substream *substream)
{
    unsigned at = placer_index(probation->placer, substream);
    return probation->streaks[at].tick == substream->advanced_tick ? probation->streaks[at].count
                                                                   : 0;
}

void probation_hold(struct probation *probation, const struct substream *substream,
                    const struct packet *packet, const struct verdict *verdict)
{
    const struct placer *placer = probation->placer;
    size_t capacity = (size_t)(MIN(placer->input->reorder, 1024) + 32 +
                               2L * PERSISTENT_PACKETS * (placer->segment.n_substreams + 1));
    struct held *oldest = held_first(&probation->queue);
    if (probation->queue.count >= capacity)
        drop(probation, oldest, oldest->probation.cause);
    held_append(&probation->queue, packet)->probation =
        (struct on_probation){verdict->cause, verdict->is_early, placer->tick, verdict->wrap_bits};
    probation->has_early |= verdict->is_early;
    if (!substream)
        return;
    unsigned at = placer_index(placer, substream);
    probation->streaks[at].count = probation_streak(probation, substream) + 1;
    probation->streaks[at].tick = substream->advanced_tick;
}

struct jump probation_find_jump(struct probation *probation, struct substream *substream,
                                const struct packet *packet)
{
    if (probation_streak(probation, substream) < AGREEING_PACKETS)
        return (struct jump){0};
    struct cluster cluster = find_cluster(probation, substream, packet);
    return cluster.count < AGREEING_PACKETS
               ? (struct jump){0}
               : judge_jump(probation, substream, &cluster, PERSISTENT_PACKETS);
}

/* Whether a held packet can be placed now that the head has advanced. A stray just beyond the
 * window must not be placed merely because the head slowly approaches it. So the packet must be
 * early, or nearer to the head than the head has just jumped, which makes it one of the first
 * packets after a loss. */
static bool fits_now(const struct probation *probation, const struct substream *substream,
                     const struct held *held, int64_t old_head)
{
    int64_t position, head = substream->seq_state.position;
    if (held->packet.substream != substream->id || held->probation.cause != DROP_STRAY ||
        seq_state_locate(&substream->seq_state, &held->packet, &position) != FIT_OK ||
        position <= old_head ||
        position - (head + substream->seq_state.bits) >
            MIN(substream->window_bits, probation->placer->max_gap_bits))
        return false;
    /* A packet that was only delayed, and not past a wrap, lies behind the one that showed that. */
    if (held->probation.wrap_bits)
        return held->probation.is_early && position < head;
    return held->probation.is_early || llabs(position - head) < head - old_head;
}

void probation_review(struct probation *probation, const struct substream *substream,
                      int64_t old_head)
{
    const struct placer *placer = probation->placer;
    uint64_t timeout =
        (uint64_t)(placer->input->reorder + PERSISTENT_PACKETS) * placer->segment.n_substreams;
    /* Late packets may be held all the time, so the usual step must not cost a search. */
    if (probation->has_early ||
        substream->seq_state.position - old_head > substream->seq_state.nominal_bits) {
        struct held_queue fitting;
        held_init(&fitting, NULL);
        probation->has_early = false;
        HELD_FOREACH (held, &probation->queue) {
            if (fits_now(probation, substream, held, old_head))
                held_move(&probation->queue, held, &fitting);
            else
                probation->has_early |= held->probation.is_early;
        }
        held_move_all_before(&fitting, probation->replay);
    }
    HELD_FOREACH (held, &probation->queue) {
        if (placer->tick - held->probation.tick <= timeout)
            break;
        drop(probation, held, held->probation.cause);
    }
}

struct jump probation_find_last_jump(struct probation *probation)
{
    HELD_FOREACH (held, &probation->queue) {
        struct substream *substream =
            placer_find_tracked(probation->placer, held->packet.substream);
        if (!substream || held->probation.tick < substream->advanced_tick)
            continue;
        struct cluster cluster = find_cluster(probation, substream, &held->packet);
        struct jump jump = cluster.count > 1
                               ? judge_jump(probation, substream, &cluster, AGREEING_PACKETS)
                               : (struct jump){0};
        if (jump.substream)
            return jump;
    }
    return (struct jump){0};
}

struct jump probation_finish(struct probation *probation)
{
    struct jump jump = probation_find_last_jump(probation);
    if (!jump.substream)
        HELD_FOREACH (held, &probation->queue)
            drop(probation, held, held->probation.cause);
    return jump;
}

void probation_requeue(struct probation *probation)
{
    struct held_queue recent;
    held_init(&recent, NULL);
    HELD_FOREACH (held, &probation->queue) {
        const struct substream *substream =
            placer_find_tracked(probation->placer, held->packet.substream);
        if (held->probation.cause == DROP_LATE ||
            (substream && held->probation.tick < substream->advanced_tick))
            drop(probation, held, held->probation.cause);
        else
            held_move(&probation->queue, held, &recent);
    }
    held_move_all_before(&recent, probation->replay);
}
