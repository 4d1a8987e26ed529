#include "sequencer/estimate.h"

#include "sequencer/timestamps.h"

enum {
    /* How many packets are tried as the start of the sequence. */
    MAX_FIRST_PACKETS = 32,
    MAX_COUNTED_FLOWS = 16,
};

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

/* Sets what `estimate` says about flows, and returns by how many packets they may be out of
 * order. */
static int64_t assess_flows(struct estimate *estimate, const struct substream_table *table)
{
    const struct seq_state *seq_state = &estimate->seq_state;
    const struct packet *latest[MAX_COUNTED_FLOWS];
    size_t n_flows = 0, pairs = 0, adjacent = 0, overlapping = 0;
    for (size_t i = 0; i < estimate->count; i++) {
        const struct packet *packet = estimate->packets[i];
        size_t at = 0;
        int64_t bits;
        while (at < n_flows && !origin_equal(&latest[at]->origin, &packet->origin))
            at++;
        pairs += at < n_flows;
        if (at < n_flows &&
            seq_state_count_distance(seq_state, latest[at]->count, packet->count, &bits) &&
            bits > 0) {
            adjacent += bits <= MAX(latest[at]->bits, seq_state->nominal_bits);
            overlapping += bits < latest[at]->bits;
        }
        n_flows += at == n_flows && at < MAX_COUNTED_FLOWS;
        latest[MIN(at, n_flows - 1)] = packet;
    }
    const struct input_config *input = &table->config->input;
    bool may_have_more = estimate->packets[0]->origin.is_captured ||
                         (input->sources.count > 1 && !table->counting.per_source);
    estimate->has_several_flows = n_flows > 1 && !table->counting.local;
    estimate->overlaps = pairs >= PERSISTENT_PACKETS && 2 * overlapping > pairs;
    estimate->skips = pairs >= PERSISTENT_PACKETS && n_flows == 1 && !adjacent;
    estimate->is_spread = !table->counting.local && pairs >= PERSISTENT_PACKETS &&
                          (n_flows > 1 ? 32 * adjacent < pairs : may_have_more && !adjacent);
    double lag_bits = segment_idle_lag_bits(seq_state->timestamp_rate_hz * seq_state->stride_bits);
    return MAX(input->reorder * (int64_t)n_flows,
               estimate->is_spread ? (int64_t)(lag_bits / seq_state->nominal_bits) : 0);
}

/* Takes packet `first` as the start of the sequence, and counts the packets that agree with it. */
static struct estimate count_agreeing(struct estimate estimate, size_t first, int64_t reorder)
{
    const struct packet *start = estimate.packets[first];
    estimate.seq_state = seq_state_restart(&estimate.seq_state, start);
    estimate.lowest = start;
    estimate.arrival_ns = start->arrival_ns;
    estimate.agreeing = estimate.seq_state.bits > 0;

    struct seq_state head = estimate.seq_state;
    for (size_t i = 0; i < estimate.count; i++) {
        const struct packet *packet = estimate.packets[i];
        int64_t position;
        estimate.positions[i] = i == first ? 0 : NO_POSITION;
        if (i <= first || !estimate.agreeing ||
            !seq_state_agrees(&head, packet, reorder, &position) || position == head.position ||
            position < head.position - seq_state_window_bits(&head, reorder))
            continue;
        estimate.positions[i] = position;
        estimate.agreeing++;
        estimate.timestamp_error_bits +=
            seq_state_timestamp_distance(&head, start->timestamp, packet->timestamp) -
            (double)position;
        if (position > head.position)
            seq_state_advance(&head, packet, position);
        if (position < estimate.lowest_position) {
            estimate.lowest = packet;
            estimate.lowest_position = position;
        }
    }
    return estimate;
}

void estimate_substream(struct estimate *estimate, const struct substream_table *table,
                        const struct context *context)
{
    const struct input_config *input = &table->config->input;
    const struct description *description = &estimate->description;
    struct seq_state *seq_state = &estimate->seq_state;
    *seq_state = (struct seq_state){
        .counting = table->counting,
        .stride_bits = description_stride_bits(description),
        .timestamp_rate_hz = (double)description->rate_hz,
        .ticks_per_sample = 1,
    };
    if (description->channels.count && !table->counting.local) {
        seq_state->has_heaps = description->heap_bytes;
        seq_state->is_packet_a_block = !description->channels.block && !description->heap_bytes;
        seq_state->block_bits = description->heap_bytes
                                    ? 8 * (int64_t)description->heap_bytes
                                    : (int64_t)description->channels.block * seq_state->stride_bits;
    }
    double bits_per_s = seq_state->timestamp_rate_hz * seq_state->stride_bits;
    seq_state->max_step_bits = (double)input->max_clock_error * bits_per_s;
    seq_state->max_gap_bits = (double)input->max_gap * bits_per_s;
    seq_state->nominal_bits = table->counting.local
                                  ? 8 * MAX_DATAGRAM
                                  : nominal_bits(seq_state, estimate->packets, estimate->count);
    if (table->counting.padded)
        timestamps_assess(seq_state, estimate->packets, estimate->count, context,
                          description->rate_hz == context->rate_hz &&
                              format_equal(description->format, context->format));
    int64_t reorder = assess_flows(estimate, table);

    size_t best = 0, most = 0;
    for (size_t i = 0; i < MIN(estimate->count, MAX_FIRST_PACKETS) && most < AGREEING_PACKETS;
         i++) {
        size_t agreeing = count_agreeing(*estimate, i, reorder).agreeing;
        best = agreeing > most ? i : best;
        most = MAX(most, agreeing);
    }
    *estimate = count_agreeing(*estimate, best, reorder);
    if (table->counting.local)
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
           lowest_offset(to) - lowest_offset(from) +
           (to->description.adjustment_ns - from->description.adjustment_ns) * 1e-9 *
               from->seq_state.timestamp_rate_hz * from->seq_state.stride_bits;
}

struct sender_position estimate_sender_position(const struct estimate *estimate, uint64_t wraps)
{
    const struct seq_state *seq_state = &estimate->seq_state;
    const struct counting *counting = &seq_state->counting;
    const struct packet *packet = estimate->lowest;
    if (counting->has_seconds) {
        __int128 second =
            counting_second(packet->timestamp.seconds, estimate->description.rate_hz) *
            seq_state->stride_bits;
        return (struct sender_position){second + (int64_t)(packet->count - (uint64_t)second)};
    }
    int64_t divisor = MAX(counting->divisor, 1), unit_bits = seq_state_unit_bits(seq_state);
    __int128 parts =
        (counting_value(counting, packet->count) + wraps * (__int128)counting_range(counting)) *
        counting->scale;
    __int128 units = (parts - (parts < 0 ? divisor - 1 : 0)) / divisor;
    return (struct sender_position){units * unit_bits,
                                    (long double)(parts - units * divisor) * unit_bits / divisor};
}
