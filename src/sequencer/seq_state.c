#include "sequencer/seq_state.h"

#include "base/bytes.h"

#include <math.h>
#include <stdlib.h>

static const double max_distance_bits = 0x1p60;

int64_t seq_state_unit_bits(const struct seq_state *seq_state)
{
    return counting_unit_bits(seq_state->counting.unit, seq_state->nominal_bits,
                              seq_state->stride_bits);
}

static double tick_bits(const struct seq_state *seq_state)
{
    return (double)seq_state_unit_bits(seq_state) * (double)seq_state->counting.scale /
           (double)MAX(seq_state->counting.divisor, 1);
}

double seq_state_range_bits(const struct seq_state *seq_state)
{
    return (double)counting_range(&seq_state->counting) * tick_bits(seq_state);
}

inline __int128 seq_state_count_bits(const struct seq_state *seq_state, uint64_t from, uint64_t to,
                                     int64_t wraps)
{
    const struct counting *counting = &seq_state->counting;
    __int128 ticks = counting_distance(counting, from, to);
    if (wraps)
        ticks += wraps * (__int128)counting_range(counting);
    return counting_units(counting, ticks) * seq_state_unit_bits(seq_state);
}

bool seq_state_count_distance(const struct seq_state *seq_state, uint64_t from, uint64_t to,
                              int64_t *bits)
{
    __int128 distance = seq_state_count_bits(seq_state, from, to, 0);
    *bits = (int64_t)distance;
    return *bits == distance && fabs((double)*bits) < max_distance_bits;
}

int64_t seq_state_window_bits(const struct seq_state *seq_state, int64_t reorder)
{
    double window = seq_state->counting.local ? 0 : (double)reorder * seq_state->nominal_bits;
    double half_range =
        (double)((low_bits(seq_state->counting.bits) - seq_state->counting.first) >> 1) *
        tick_bits(seq_state);
    return (int64_t)(seq_state->has_precise_timestamps ? window : fmin(window, half_range));
}

bool timestamp_equal(struct timestamp a, struct timestamp b)
{
    return a.kind == b.kind && a.seconds == b.seconds && a.fraction == b.fraction;
}

inline double seq_state_timestamp_distance(const struct seq_state *seq_state, struct timestamp from,
                                           struct timestamp to)
{
    double seconds = (double)((int64_t)to.seconds - from.seconds);
    double fraction = (double)(int64_t)(to.fraction - from.fraction);
    double samples =
        to.kind == TIMESTAMP_PICOSECONDS
            ? (seconds * 1e12 + fraction) * seq_state->timestamp_rate_hz * 1e-12
            : seconds * seq_state->timestamp_rate_hz + fraction / seq_state->ticks_per_sample;
    return samples * seq_state->stride_bits;
}

static bool has_fresh_timestamp(const struct seq_state *seq_state, const struct packet *packet)
{
    return seq_state->has_timestamps && packet->timestamp.kind == seq_state->timestamp.kind &&
           !timestamp_equal(packet->timestamp, seq_state->timestamp);
}

inline double seq_state_drift_bits(const struct seq_state *seq_state, const struct packet *packet,
                                   int64_t position, bool from_first)
{
    if (!has_fresh_timestamp(seq_state, packet))
        return 0;
    double timestamped = seq_state_timestamp_distance(
        seq_state, from_first ? seq_state->first_timestamp : seq_state->timestamp,
        packet->timestamp);
    int64_t counted =
        position - (from_first ? seq_state->first_position : seq_state->timestamp_position);
    return timestamped - (double)counted;
}

/* Returns the bits from the head to a packet of size `bits` that is `steps` packets ahead (behind,
 * if negative), assuming that the packets between have the nominal size. */
static int64_t step_distance(const struct seq_state *seq_state, int64_t steps, uint32_t bits)
{
    if (steps > 0)
        return seq_state->bits + (steps - 1) * seq_state->nominal_bits;
    return steps == 0 ? 0 : (steps + 1) * seq_state->nominal_bits - bits;
}

/* Locates a packet of a protocol like VITA 49, whose packet count is short and whose packets may
 * vary in size. The timestamp, if it is precise, tells how often the count wrapped. */
static enum fit locate_padded(const struct seq_state *seq_state, const struct packet *packet,
                              uint32_t bits, int64_t *distance)
{
    int64_t ticks = counting_distance(&seq_state->counting, seq_state->count, packet->count);
    *distance = step_distance(seq_state, ticks, bits);
    if (!seq_state->has_precise_timestamps || !has_fresh_timestamp(seq_state, packet))
        return seq_state->sizes_vary && ticks != 0 && ticks != 1 ? FIT_NOWHERE : FIT_OK;

    double timestamped =
        seq_state_timestamp_distance(seq_state, seq_state->timestamp, packet->timestamp) +
        (double)(seq_state->timestamp_position - seq_state->position);
    double error = timestamped - (double)*distance;
    if (fabs(error) <= seq_state->jitter_bits)
        return FIT_OK;
    if (fabs(timestamped) >= max_distance_bits)
        return FIT_NOWHERE;

    double range = (double)low_bits(seq_state->counting.bits) + 1;
    int64_t wraps = llrint(error / seq_state->nominal_bits / range);
    int64_t whole_samples = llrint(timestamped / seq_state->stride_bits) * seq_state->stride_bits;
    if (seq_state->sizes_vary && (wraps || (ticks != 0 && ticks != 1))) {
        *distance = whole_samples;
        return FIT_OK;
    }
    int64_t wrapped = step_distance(seq_state, ticks + wraps * (int64_t)range, bits);
    if (seq_state->has_exact_timestamps &&
        fabs(timestamped - (double)wrapped) > seq_state->jitter_bits) {
        /* A packet that is behind by both clocks, but further by time, is from before a pause. */
        *distance = whole_samples;
        if (error < 0)
            return ticks < 0 ? FIT_OK : FIT_CLOCK_STEP;
        return whole_samples >= seq_state->bits ? FIT_PAUSE : FIT_NOWHERE;
    }
    if (!wraps || fabs(timestamped - (double)wrapped) <=
                      seq_state->nominal_bits / 2.0 + seq_state->jitter_bits) {
        *distance = wrapped;
        return FIT_OK;
    }
    /* No number of wraps explains the timestamp. If the count is in sequence, the clock stepped. */
    if (ticks != 1)
        return FIT_NOWHERE;
    return fabs(error) <= seq_state->max_step_bits ? FIT_OK : FIT_CLOCK_STEP;
}

enum fit seq_state_fit_blocks(const struct seq_state *seq_state, const struct packet *packet,
                              int64_t distance)
{
    int64_t block_bits =
        seq_state->is_packet_a_block ? seq_state->nominal_bits : seq_state->block_bits;
    if (!block_bits)
        return FIT_OK;
    if (seq_state->is_packet_a_block ? packet->bits != block_bits
                                     : !seq_state->has_heaps && packet->bits % block_bits)
        return FIT_WRONG_SIZE;
    return (distance + 8 * ((int64_t)seq_state->block_offset - packet->block_offset)) % block_bits
               ? FIT_NOWHERE
               : FIT_OK;
}

enum fit seq_state_locate(const struct seq_state *seq_state, const struct packet *packet,
                          int64_t *position)
{
    uint32_t bits = seq_state_payload_bits(seq_state, packet);
    int64_t distance = 0;
    enum fit fit = FIT_OK;
    if (bits == 0 || (seq_state->counting.unit == UNIT_PACKETS && !seq_state->counting.padded &&
                      bits != seq_state->nominal_bits))
        fit = FIT_WRONG_SIZE;
    else if (seq_state->counting.padded)
        fit = locate_padded(seq_state, packet, bits, &distance);
    else if (!seq_state_count_distance(seq_state, seq_state->count, packet->count, &distance))
        fit = FIT_NOWHERE;
    if ((fit == FIT_OK || fit == FIT_PAUSE) &&
        seq_state_fit_blocks(seq_state, packet, distance) != FIT_OK)
        fit = seq_state_fit_blocks(seq_state, packet, distance);
    *position = seq_state->position + (fit == FIT_OK || fit == FIT_PAUSE ? distance : 0);
    return fit;
}

bool seq_state_is_next(const struct seq_state *seq_state, const struct packet *packet)
{
    if (packet->bits != seq_state->nominal_bits || seq_state->bits != packet->bits ||
        seq_state_count_bits(seq_state, seq_state->count, packet->count, 0) != packet->bits ||
        (seq_state->has_heaps && seq_state_fit_blocks(seq_state, packet, packet->bits) != FIT_OK))
        return false;
    if (!seq_state->has_timestamps)
        return true;
    int64_t position = seq_state->position + seq_state->bits;
    return fabs(seq_state_drift_bits(seq_state, packet, position, false)) <=
               seq_state->jitter_bits &&
           fabs(seq_state_drift_bits(seq_state, packet, position, true)) <=
               seq_state->max_step_bits;
}

bool seq_state_agrees(const struct seq_state *seq_state, const struct packet *packet,
                      int64_t reorder, int64_t *position)
{
    enum fit fit = seq_state_locate(seq_state, packet, position);
    double apart = fabs((double)(*position - seq_state->position));
    if (fit == FIT_OK && apart <= (double)(MAX(reorder, 16) + 1) * seq_state->nominal_bits)
        return true;
    /* Neighbours by count may have pauses between them. */
    int64_t ticks = counting_distance(&seq_state->counting, seq_state->count, packet->count);
    return seq_state->has_exact_timestamps && (fit == FIT_OK || fit == FIT_PAUSE) && ticks &&
           llabs(ticks) <= 2 && (ticks > 0) == (*position > seq_state->position) &&
           apart <= (double)llabs(ticks) * seq_state->max_gap_bits;
}

inline void seq_state_advance(struct seq_state *seq_state, const struct packet *packet,
                              int64_t position)
{
    seq_state->count = packet->count;
    seq_state->block_offset = packet->block_offset;
    seq_state->position = position;
    seq_state->bits = seq_state_payload_bits(seq_state, packet);
    seq_state->sizes_vary |= seq_state->bits != seq_state->nominal_bits;
    if (has_fresh_timestamp(seq_state, packet)) {
        seq_state->timestamp = packet->timestamp;
        seq_state->timestamp_position = position;
    }
}

struct seq_state seq_state_restart(const struct seq_state *like, const struct packet *packet)
{
    struct seq_state seq_state = *like;
    seq_state.count = packet->count;
    seq_state.block_offset = packet->block_offset;
    seq_state.bits = seq_state_payload_bits(like, packet);
    seq_state.timestamp = seq_state.first_timestamp = packet->timestamp;
    seq_state.position = seq_state.timestamp_position = seq_state.first_position = 0;
    if (!seq_state.nominal_bits || seq_state.is_packet_a_block ||
        (seq_state.counting.unit == UNIT_PACKETS && !seq_state.counting.padded))
        seq_state.nominal_bits = MAX(seq_state.bits, 1);
    return seq_state;
}
