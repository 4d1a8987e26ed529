#include "placement/study.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    CANDIDATES = 32,
    /* Timestamps that err by more than this many packets cannot count wraps of 16. */
    WORST_JITTER = 4,
};

int64_t study_nearness_bits(const struct track *track, int64_t reorder)
{
    return (MAX(reorder, 16) + 1) * track->usual_bits;
}

/* The size of the majority if there is one, by Boyer and Moore's vote. */
static uint32_t usual_bits(const struct track *track, const struct packet *const *packets,
                           size_t count)
{
    uint32_t usual = 0;
    size_t lead = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = track_payload_bits(track, packets[i]);
        usual = lead ? usual : bits;
        lead = bits == usual ? lead + 1 : lead - 1;
    }
    return MAX(usual, 1);
}

/* Compares the timestamps of neighbours with their counts, and sets what the track may expect of
 * them at its stamp rate. Returns their total disagreement, in packets. */
static double judge_stamps(struct track *track, const struct packet *const *packets, size_t count)
{
    size_t pairs = 0, good = 0, moved = 0, odd_sized = 0;
    double worst = 0, total = 0, usual = track->usual_bits;
    for (size_t i = 1; i < count; i++) {
        const struct packet *a = packets[i - 1], *b = packets[i];
        int64_t counted;
        if (!track_count_distance(track, a->count, b->count, &counted) || counted == 0)
            continue;
        moved += !stamp_equal(a->stamp, b->stamp);
        if (fabs((double)counted) > WORST_JITTER * usual)
            continue;
        bool follows = counted == track->usual_bits;
        if (follows)
            counted = track_payload_bits(track, a);
        odd_sized += track_payload_bits(track, a) != track->usual_bits;
        double error = fabs(track_stamp_distance(track, a->stamp, b->stamp) - (double)counted);
        pairs++;
        total += fmin(error / usual, 100);
        if (error < WORST_JITTER * usual && !stamp_equal(a->stamp, b->stamp)) {
            good++;
            worst = follows ? fmax(worst, error) : worst;
        }
    }
    track->sizes_vary = odd_sized > 1;
    track->is_stamped = packets[count / 2]->stamp.kind != STAMP_NONE && (moved || !pairs);
    track->is_timed = track->is_stamped && 2 * good >= pairs;
    track->jitter_bits = fmin(2 * worst, WORST_JITTER * usual) + track->instant_bits / 2.0;
    return total;
}

static int compare_stamps(const void *a, const void *b, void *track)
{
    const struct packet *const *left = a, *const *right = b;
    double ahead = track_stamp_distance(track, (*right)->stamp, (*left)->stamp);
    int64_t later = (*left)->arrival_ns - (*right)->arrival_ns;
    return ahead != 0 ? (ahead > 0) - (ahead < 0) : (later > 0) - (later < 0);
}

/* In order of their timestamps, packets are neighbours however the network shuffled them. */
static void study_stamps(struct track *track, const struct packet *const *packets, size_t count,
                         const struct context *context)
{
    const struct packet **sorted = memory_new(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = packets[i];
    qsort_r(sorted, count, sizeof(void *), compare_stamps, track);

    /* Where a set rate overrides the sender's, its clock may be keeping either. */
    struct track theirs = *track;
    theirs.stamp_rate_hz = (double)context->rate_hz;
    double error = judge_stamps(track, sorted, count);
    if (context->known & CONTEXT_RATE && judge_stamps(&theirs, sorted, count) < error)
        *track = theirs;
    free(sorted);
}

/* Follows the lane from `start` through all its packets, counting those that fit. */
static struct study follow(struct study study, const struct packet *start,
                           const struct packet *const *packets, size_t count, int64_t reorder)
{
    study.track = track_restart(&study.track, start);
    study.lowest = start;
    study.arrival_ns = start->arrival_ns;
    study.agreeing = study.track.bits > 0;

    struct track head = study.track;
    for (size_t i = 0; i < count && study.agreeing; i++) {
        int64_t position;
        if (track_locate(&head, packets[i], &position) != FIT_OK || position == head.position ||
            position < head.position - track_window_bits(&head, reorder) ||
            position > head.position + study_nearness_bits(&head, reorder))
            continue;
        study.agreeing++;
        study.stamp_error_bits +=
            track_stamp_distance(&head, start->stamp, packets[i]->stamp) - (double)position;
        if (position > head.position)
            track_advance(&head, packets[i], position);
        if (position < study.lowest_position) {
            study.lowest = packets[i];
            study.lowest_position = position;
        }
    }
    return study;
}

void study_lane(struct study *study, const struct packet *const *packets, size_t count,
                const struct input_config *input, struct counting counting,
                const struct context *context)
{
    struct track *track = &study->track;
    *track = (struct track){
        .counting = counting,
        .instant_bits =
            format_sample_bits(study->description.format) * study->description.interleave,
        .stamp_rate_hz = (double)study->description.rate_hz,
    };
    track->step_bits = (double)input->max_clock_error * track->stamp_rate_hz * track->instant_bits;
    track->usual_bits = counting.local ? 8 * MAX_DATAGRAM : usual_bits(track, packets, count);

    if (counting.padded)
        study_stamps(track, packets, count, context);

    const struct study blank = *study;
    for (size_t i = 0; i < MIN(count, CANDIDATES) && study->agreeing < AGREEING_PACKETS; i++) {
        struct study candidate = follow(blank, packets[i], packets + i, count - i, input->reorder);
        if (candidate.agreeing > study->agreeing)
            *study = candidate;
    }
    if (counting.local)
        study->agreeing = MAX(study->agreeing, PERSISTENT_PACKETS);
}

/* Bits from the track's timestamp to where that of the lowest packet should be. */
static double lowest_offset(const struct study *study)
{
    return (double)study->lowest_position + study->stamp_error_bits / (double)study->agreeing;
}

double study_stamp_distance(const struct study *from, const struct study *to)
{
    return track_stamp_distance(&from->track, from->track.stamp, to->track.stamp) +
           lowest_offset(to) - lowest_offset(from);
}
