#include "sequencer/estimate.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    /* How many packets are tried as the start of the sequence. */
    MAX_FIRST_PACKETS = 32,
    /* Timestamps with more error than this cannot tell how often a 4-bit count has wrapped. */
    MAX_JITTER_PACKETS = 4,
};

int64_t estimate_agreement_bits(const struct seq_state *seq_state, int64_t reorder)
{
    return (MAX(reorder, 16) + 1) * seq_state->nominal_bits;
}

/* Returns the payload size that most packets have, if there is one (Boyer-Moore majority vote). */
static uint32_t nominal_bits(const struct seq_state *seq_state, const struct packet *const *packets,
                             size_t count)
{
    uint32_t nominal = 0;
    size_t lead = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = seq_state_payload_bits(seq_state, packets[i]);
        nominal = lead ? nominal : bits;
        lead = bits == nominal ? lead + 1 : lead - 1;
    }
    return MAX(nominal, 1);
}

/* Compares the timestamps of neighbouring packets with their counts, assuming `timestamp_rate_hz`.
 * Sets `sizes_vary`, `jitter_bits` and the timestamp flags. Returns the total error, in packets. */
static double assess_timestamps(struct seq_state *seq_state, const struct packet *const *packets,
                                size_t count)
{
    size_t pairs = 0, good = 0, moved = 0, odd_sized = 0;
    double worst = 0, total = 0, nominal = seq_state->nominal_bits;
    for (size_t i = 1; i < count; i++) {
        const struct packet *a = packets[i - 1], *b = packets[i];
        int64_t counted;
        if (!seq_state_count_distance(seq_state, a->count, b->count, &counted) || counted == 0)
            continue;
        moved += !timestamp_equal(a->timestamp, b->timestamp);
        if (fabs((double)counted) > MAX_JITTER_PACKETS * nominal)
            continue;
        bool follows = counted == seq_state->nominal_bits;
        if (follows)
            counted = seq_state_payload_bits(seq_state, a);
        odd_sized += seq_state_payload_bits(seq_state, a) != seq_state->nominal_bits;
        double error = fabs(seq_state_timestamp_distance(seq_state, a->timestamp, b->timestamp) -
                            (double)counted);
        pairs++;
        total += fmin(error / nominal, 100);
        if (error < MAX_JITTER_PACKETS * nominal && !timestamp_equal(a->timestamp, b->timestamp)) {
            good++;
            worst = follows ? fmax(worst, error) : worst;
        }
    }
    seq_state->sizes_vary = odd_sized > 1;
    seq_state->has_timestamps =
        packets[count / 2]->timestamp.kind != TIMESTAMP_NONE && (moved || !pairs);
    seq_state->has_precise_timestamps = seq_state->has_timestamps && 2 * good >= pairs;
    seq_state->jitter_bits =
        fmin(2 * worst, MAX_JITTER_PACKETS * nominal) + seq_state->stride_bits / 2.0;
    return total;
}

static int compare_timestamps(const void *a, const void *b, void *seq_state)
{
    const struct packet *const *left = a, *const *right = b;
    double ahead = seq_state_timestamp_distance(seq_state, (*right)->timestamp, (*left)->timestamp);
    int64_t later = (*left)->arrival_ns - (*right)->arrival_ns;
    return ahead != 0 ? (ahead > 0) - (ahead < 0) : (later > 0) - (later < 0);
}

/* Assesses the timestamps. Sorting by timestamp first undoes any reordering by the network. */
static void estimate_timestamps(struct seq_state *seq_state, const struct packet *const *packets,
                                size_t count, const struct context *context)
{
    const struct packet **sorted = memory_new(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = packets[i];
    qsort_r(sorted, count, sizeof(void *), compare_timestamps, seq_state);

    /* If input.sample_rate overrides the sender's rate, the timestamps may follow either. Use the
     * rate that fits them better. */
    struct seq_state at_sender_rate = *seq_state;
    at_sender_rate.timestamp_rate_hz = (double)context->rate_hz;
    double error = assess_timestamps(seq_state, sorted, count);
    if (context->known & CONTEXT_RATE && assess_timestamps(&at_sender_rate, sorted, count) < error)
        *seq_state = at_sender_rate;
    free(sorted);
}

/* Takes `start` as the first packet of the sequence, and counts the packets that agree with it. */
static struct estimate count_agreeing(struct estimate estimate, const struct packet *start,
                                      const struct packet *const *packets, size_t count,
                                      int64_t reorder)
{
    estimate.seq_state = seq_state_restart(&estimate.seq_state, start);
    estimate.lowest = start;
    estimate.arrival_ns = start->arrival_ns;
    estimate.agreeing = estimate.seq_state.bits > 0;

    struct seq_state head = estimate.seq_state;
    for (size_t i = 0; i < count && estimate.agreeing; i++) {
        int64_t position;
        if (seq_state_locate(&head, packets[i], &position) != FIT_OK || position == head.position ||
            position < head.position - seq_state_window_bits(&head, reorder) ||
            position > head.position + estimate_agreement_bits(&head, reorder))
            continue;
        estimate.agreeing++;
        estimate.timestamp_error_bits +=
            seq_state_timestamp_distance(&head, start->timestamp, packets[i]->timestamp) -
            (double)position;
        if (position > head.position)
            seq_state_advance(&head, packets[i], position);
        if (position < estimate.lowest_position) {
            estimate.lowest = packets[i];
            estimate.lowest_position = position;
        }
    }
    return estimate;
}

void estimate_substream(struct estimate *estimate, const struct packet *const *packets,
                        size_t count, const struct input_config *input, struct counting counting,
                        const struct context *context)
{
    struct seq_state *seq_state = &estimate->seq_state;
    *seq_state = (struct seq_state){
        .counting = counting,
        .stride_bits =
            format_sample_bits(estimate->description.format) * estimate->description.interleave,
        .timestamp_rate_hz = (double)estimate->description.rate_hz,
    };
    seq_state->max_step_bits =
        (double)input->max_clock_error * seq_state->timestamp_rate_hz * seq_state->stride_bits;
    seq_state->nominal_bits =
        counting.local ? 8 * MAX_DATAGRAM : nominal_bits(seq_state, packets, count);

    if (counting.padded)
        estimate_timestamps(seq_state, packets, count, context);

    const struct estimate blank = *estimate;
    for (size_t i = 0; i < MIN(count, MAX_FIRST_PACKETS) && estimate->agreeing < AGREEING_PACKETS;
         i++) {
        struct estimate candidate =
            count_agreeing(blank, packets[i], packets + i, count - i, input->reorder);
        if (candidate.agreeing > estimate->agreeing)
            *estimate = candidate;
    }
    if (counting.local)
        estimate->agreeing = MAX(estimate->agreeing, PERSISTENT_PACKETS);
}

/* Returns the bits from the head's timestamp to the timestamp that the lowest packet would have
 * without jitter. */
static double lowest_offset(const struct estimate *estimate)
{
    return (double)estimate->lowest_position +
           estimate->timestamp_error_bits / (double)estimate->agreeing;
}

double estimate_timestamp_distance(const struct estimate *from, const struct estimate *to)
{
    return seq_state_timestamp_distance(&from->seq_state, from->seq_state.timestamp,
                                        to->seq_state.timestamp) +
           lowest_offset(to) - lowest_offset(from);
}
