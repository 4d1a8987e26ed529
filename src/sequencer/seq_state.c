#include "sequencer/seq_state.h"

#include "base/bytes.h"

#include <math.h>

static const double max_distance_bits = 0x1p60;

uint32_t seq_state_payload_bits(const struct seq_state *seq_state, const struct packet *packet)
{
    bool whole = seq_state->counting.padded || seq_state->counting.unit == UNIT_SAMPLES;
    return whole ? packet->bits - packet->bits % seq_state->stride_bits : packet->bits;
}

int64_t seq_state_tick_bits(const struct seq_state *seq_state)
{
    const int64_t unit_bits[] = {[UNIT_PACKETS] = seq_state->nominal_bits,
                                 [UNIT_SAMPLES] = seq_state->stride_bits,
                                 [UNIT_BYTES] = 8};
    return unit_bits[seq_state->counting.unit] * seq_state->counting.scale;
}

/* Exactly half the range counts as forwards. */
static int64_t ticks_between(const struct seq_state *seq_state, uint64_t from, uint64_t to)
{
    uint64_t mask = low_bits(seq_state->counting.bits), ahead = (to - from) & mask;
    return (int64_t)(ahead > mask / 2 + 1 ? ahead | ~mask : ahead);
}

bool seq_state_count_distance(const struct seq_state *seq_state, uint64_t from, uint64_t to,
                              int64_t *bits)
{
    return !__builtin_mul_overflow(ticks_between(seq_state, from, to),
                                   seq_state_tick_bits(seq_state), bits) &&
           fabs((double)*bits) < max_distance_bits;
}

int64_t seq_state_window_bits(const struct seq_state *seq_state, int64_t reorder)
{
    double window = seq_state->counting.local ? 0 : (double)reorder * seq_state->nominal_bits;
    double half_range =
        (double)low_bits(seq_state->counting.bits - 1) * (double)seq_state_tick_bits(seq_state);
    return (int64_t)(seq_state->has_precise_timestamps ? window : fmin(window, half_range));
}

bool timestamp_equal(struct timestamp a, struct timestamp b)
{
    return a.kind == b.kind && a.seconds == b.seconds && a.fraction == b.fraction;
}

double seq_state_timestamp_distance(const struct seq_state *seq_state, struct timestamp from,
                                    struct timestamp to)
{
    double seconds = (double)((int64_t)to.seconds - from.seconds);
    double fraction = (double)(int64_t)(to.fraction - from.fraction);
    double samples = to.kind == TIMESTAMP_PICOSECONDS
                         ? (seconds * 1e12 + fraction) * seq_state->timestamp_rate_hz * 1e-12
                         : seconds * seq_state->timestamp_rate_hz + fraction;
    return samples * seq_state->stride_bits;
}

static bool has_fresh_timestamp(const struct seq_state *seq_state, const struct packet *packet)
{
    return seq_state->has_timestamps && packet->timestamp.kind == seq_state->timestamp.kind &&
           !timestamp_equal(packet->timestamp, seq_state->timestamp);
}

double seq_state_drift_s(const struct seq_state *seq_state, const struct packet *packet,
                         int64_t position, bool from_first)
{
    if (!has_fresh_timestamp(seq_state, packet))
        return 0;
    double timestamped = seq_state_timestamp_distance(
        seq_state, from_first ? seq_state->first_timestamp : seq_state->timestamp,
        packet->timestamp);
    int64_t counted =
        position - (from_first ? seq_state->first_position : seq_state->timestamp_position);
    return (timestamped - (double)counted) /
           (seq_state->timestamp_rate_hz * seq_state->stride_bits);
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
    int64_t ticks = ticks_between(seq_state, seq_state->count, packet->count);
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
    if (seq_state->sizes_vary && (wraps || (ticks != 0 && ticks != 1))) {
        *distance = llrint(timestamped / seq_state->stride_bits) * seq_state->stride_bits;
        return FIT_OK;
    }
    int64_t wrapped = step_distance(seq_state, ticks + wraps * (int64_t)range, bits);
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
    *position = seq_state->position + (fit == FIT_OK ? distance : 0);
    return fit;
}

void seq_state_advance(struct seq_state *seq_state, const struct packet *packet, int64_t position)
{
    seq_state->count = packet->count;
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
    seq_state.bits = seq_state_payload_bits(like, packet);
    seq_state.timestamp = seq_state.first_timestamp = packet->timestamp;
    seq_state.position = seq_state.timestamp_position = seq_state.first_position = 0;
    if (!seq_state.nominal_bits ||
        (seq_state.counting.unit == UNIT_PACKETS && !seq_state.counting.padded))
        seq_state.nominal_bits = MAX(seq_state.bits, 1);
    return seq_state;
}
