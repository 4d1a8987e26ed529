#include "sequencer/timestamps.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* Timestamps with more error than this cannot tell how often a 4-bit count has wrapped. */
    MAX_JITTER_PACKETS = 4,
};

/* The error that rounding alone can give an exact timestamp. */
static const double max_rounding_samples = 1.5;

/* How the timestamps of neighbouring packets compare with their counts. */
struct survey {
    size_t pairs, good, moved, odd_sized;
    double total_packets, worst_bits;
    /* Of the pairs with consecutive counts: all, those without error, those whose timestamps lie
     * half a packet or more too far apart, and those whose timestamps lie too close. */
    size_t consecutive, exact, paused, hurried;
    double worst_exact_bits;
};

static bool is_consecutive(const struct seq_state *seq_state, const struct packet *a,
                           const struct packet *b)
{
    return counting_distance(&seq_state->counting, a->count, b->count) == 1;
}

static void survey_pair(struct survey *survey, const struct seq_state *seq_state,
                        const struct packet *a, const struct packet *b)
{
    double nominal = seq_state->nominal_bits,
           rounding = max_rounding_samples * seq_state->stride_bits;
    int64_t counted;
    if (!seq_state_count_distance(seq_state, a->count, b->count, &counted) || counted == 0)
        return;
    /* Whole seconds alone are too coarse to use. */
    survey->moved += a->timestamp.fraction != b->timestamp.fraction;
    if (fabs((double)counted) > MAX_JITTER_PACKETS * nominal)
        return;
    bool follows = is_consecutive(seq_state, a, b);
    double error = seq_state_timestamp_distance(seq_state, a->timestamp, b->timestamp) -
                   (follows ? seq_state_payload_bits(seq_state, a) : (double)counted);
    survey->odd_sized += seq_state_payload_bits(seq_state, a) != seq_state->nominal_bits;
    survey->pairs++;
    survey->total_packets += fmin(fabs(error) / nominal, 100);
    if (fabs(error) < MAX_JITTER_PACKETS * nominal &&
        !timestamp_equal(a->timestamp, b->timestamp)) {
        survey->good++;
        survey->worst_bits = follows ? fmax(survey->worst_bits, fabs(error)) : survey->worst_bits;
    }
    if (!follows)
        return;
    survey->consecutive++;
    survey->paused += error >= nominal / 2;
    survey->hurried += error < -rounding || timestamp_equal(a->timestamp, b->timestamp);
    if (fabs(error) <= rounding) {
        survey->exact++;
        survey->worst_exact_bits = fmax(survey->worst_exact_bits, fabs(error));
    }
}

/* Returns the largest power of ten that divides every fraction, in bits. */
static double resolution_bits(const struct seq_state *seq_state,
                              const struct packet *const *packets, size_t count)
{
    struct timestamp zero = {.kind = packets[0]->timestamp.kind}, step = zero;
    step.fraction = UINT64_C(1000000000);
    for (size_t i = 0; i < count; i++)
        while (packets[i]->timestamp.fraction % step.fraction)
            step.fraction /= 10;
    return seq_state_timestamp_distance(seq_state, zero, step);
}

/* Judges the timestamps at the rate that `seq_state` has. Returns the total error, in packets. */
static double judge(struct seq_state *seq_state, const struct packet *const *packets, size_t count,
                    bool is_self_described)
{
    struct survey survey = {0};
    for (size_t i = 1; i < count; i++)
        survey_pair(&survey, seq_state, packets[i - 1], packets[i]);
    enum timestamp_kind kind = packets[count / 2]->timestamp.kind;
    /* Pauses only ever add time, whereas jitter goes both ways. If every pair has a pause, each
     * packet is a burst, but only if a wrong rate or format cannot be the cause. */
    bool is_exact = kind != TIMESTAMP_NONE && survey.consecutive >= 2 &&
                    survey.hurried <= survey.consecutive / 32 &&
                    (5 * survey.exact >= 2 * survey.consecutive ||
                     (is_self_described && kind == TIMESTAMP_PICOSECONDS &&
                      survey.paused == survey.consecutive));
    seq_state->sizes_vary = survey.odd_sized > 1;
    seq_state->has_exact_timestamps = is_exact;
    seq_state->has_timestamps =
        kind != TIMESTAMP_NONE && (survey.moved || !survey.pairs || is_exact);
    seq_state->has_precise_timestamps =
        seq_state->has_timestamps && (2 * survey.good >= survey.pairs || is_exact);

    double jitter = is_exact ? 4 * survey.worst_exact_bits : 2 * survey.worst_bits;
    /* A coarse clock can be a little off in many packets, and then make up for it in one. */
    if (is_exact && survey.worst_exact_bits > 1e-3 * seq_state->stride_bits)
        jitter = fmax(jitter, resolution_bits(seq_state, packets, count));
    seq_state->jitter_bits = fmin(jitter, MAX_JITTER_PACKETS * (double)seq_state->nominal_bits) +
                             seq_state->stride_bits / 2.0;
    return survey.total_packets;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Returns by how much a "sample count" typically advances for each sample, or 1 if nothing shows.
 */
static double measure_ticks(const struct seq_state *seq_state, const struct packet *const *packets,
                            size_t count)
{
    double *ratios = memory_new(count, sizeof(double));
    size_t found = 0;
    for (size_t i = 1; i < count; i++) {
        struct timestamp from = packets[i - 1]->timestamp, to = packets[i]->timestamp;
        uint32_t samples = packets[i - 1]->bits / seq_state->stride_bits;
        if (is_consecutive(seq_state, packets[i - 1], packets[i]) && samples &&
            from.seconds == to.seconds && from.fraction != to.fraction)
            ratios[found++] = (double)(to.fraction - from.fraction) / samples;
    }
    qsort(ratios, found, sizeof(double), compare_numbers);
    /* Take one below the median, since in short bursts half of the ratios span a pause. */
    double typical = 2 * found > count ? ratios[found / 3] : 1;
    free(ratios);
    return typical;
}

/* Some radios count the ticks of a master clock where the header promises samples, and some count
 * packets, or nothing that is known. */
static void judge_ticks(struct seq_state *seq_state, const struct packet *const *packets,
                        size_t count)
{
    struct seq_state in_ticks = *seq_state;
    in_ticks.ticks_per_sample = measure_ticks(seq_state, packets, count);
    if (in_ticks.ticks_per_sample == 1)
        return;
    judge(&in_ticks, packets, count, false);
    if (in_ticks.ticks_per_sample >= 0.5 && in_ticks.has_exact_timestamps)
        *seq_state = in_ticks;
    else if (in_ticks.ticks_per_sample < 0.25 || in_ticks.ticks_per_sample > 2)
        seq_state->has_timestamps = seq_state->has_precise_timestamps = false;
}

static int compare_timestamps(const void *a, const void *b)
{
    const struct packet *left = *(const struct packet *const *)a,
                        *right = *(const struct packet *const *)b;
    int64_t later = (int64_t)left->timestamp.seconds - right->timestamp.seconds;
    later = later ? later : (int64_t)(left->timestamp.fraction - right->timestamp.fraction);
    later = later ? later : left->arrival_ns - right->arrival_ns;
    return (later > 0) - (later < 0);
}

void timestamps_assess(struct seq_state *seq_state, const struct packet *const *packets,
                       size_t count, const struct context *context, bool is_self_described)
{
    /* Sorting undoes any reordering by the network. */
    const struct packet **sorted = memory_new(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = packets[i];
    qsort(sorted, count, sizeof(void *), compare_timestamps);

    /* If input.sample_rate overrides the sender's rate, the timestamps may follow either. Use the
     * rate that fits them better. */
    struct seq_state at_sender_rate = *seq_state;
    at_sender_rate.timestamp_rate_hz = (double)context->rate_hz;
    double error = judge(seq_state, sorted, count, is_self_described);
    if (context->known & CONTEXT_RATE && judge(&at_sender_rate, sorted, count, false) < error) {
        at_sender_rate.max_step_bits *=
            at_sender_rate.timestamp_rate_hz / seq_state->timestamp_rate_hz;
        *seq_state = at_sender_rate;
    }
    if (sorted[count / 2]->timestamp.kind == TIMESTAMP_SAMPLES && !seq_state->has_exact_timestamps)
        judge_ticks(seq_state, sorted, count);
    free(sorted);
}
