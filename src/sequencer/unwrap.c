#include "sequencer/unwrap.h"
#include "base/bounds.h"

#include <math.h>

enum {
    MAX_COUNTER_BITS = 40,
    /* An envelope is believed after this many packets, and renewed after each so many. */
    MIN_PACKETS = 16,
    MEMORY_PACKETS = 128,
};

/* A host can delay packets by this much without losing any. */
static const double max_delay_ns = 100e6;

struct unwrap unwrap_make(const struct seq_state *seq_state, bool has_arrival_times)
{
    if (seq_state->has_precise_timestamps || seq_state->counting.bits > MAX_COUNTER_BITS)
        return (struct unwrap){0};
    double bits_per_ns = seq_state->timestamp_rate_hz * seq_state->stride_bits * 1e-9;
    return (struct unwrap){seq_state_range_bits(seq_state), has_arrival_times ? bits_per_ns : 0};
}

static void widen(struct envelope *envelope, double offset)
{
    if (envelope->count % MEMORY_PACKETS == 0)
        *envelope = (struct envelope){envelope->count ? envelope->newer_low : offset,
                                      envelope->count ? envelope->newer_high : offset, offset,
                                      offset, envelope->count};
    envelope->low = MIN(envelope->low, offset);
    envelope->high = MAX(envelope->high, offset);
    envelope->newer_low = MIN(envelope->newer_low, offset);
    envelope->newer_high = MAX(envelope->newer_high, offset);
    envelope->count++;
}

static double arrival_bits(const struct unwrap *unwrap, int64_t arrival_ns)
{
    return (double)(arrival_ns - unwrap->first_arrival_ns) * unwrap->bits_per_ns;
}

void unwrap_learn(struct unwrap *unwrap, int64_t position, int64_t lead, int64_t arrival_ns)
{
    if (!unwrap->arrival.count)
        unwrap->first_arrival_ns = arrival_ns;
    widen(&unwrap->lead, (double)(lead - position));
    widen(&unwrap->arrival, arrival_bits(unwrap, arrival_ns) - (double)position);
}

/* What one reference says about a packet. */
struct reading {
    double wraps; /* the nearest number; 0 unless the reference has moved on by half the range */
    double idle_bits; /* by how much it has, at least */
    bool is_steady;   /* the envelope is too narrow to admit another number */
    bool is_precise;  /* it is narrow, and that number puts the packet inside it */
};

static struct reading read_reference(const struct unwrap *unwrap, const struct envelope *envelope,
                                     const struct seq_state *seq_state, double reference,
                                     int64_t position)
{
    double range = unwrap->range_bits, packet = seq_state->nominal_bits;
    double middle = (envelope->low + envelope->high) / 2, width = envelope->high - envelope->low;
    double idle = reference - (double)(seq_state->position + seq_state->bits) - middle;
    if (idle < (range - packet) / 2)
        return (struct reading){0};
    double excess = reference - (double)position - middle, wraps = fmax(0, rint(excess / range));
    return (struct reading){wraps, idle - width / 2, width < range / 2,
                            envelope->count >= MIN_PACKETS && width <= range / 8 &&
                                fabs(excess - wraps * range) <= width + packet};
}

bool unwrap_locate(const struct unwrap *unwrap, const struct seq_state *seq_state, int64_t position,
                   int64_t lead, const struct packet *packet, int64_t *wrap_bits)
{
    /* A count that runs on is a sender that stalled, unless whole wraps fit the pause exactly. */
    bool runs_on = position == seq_state->position + seq_state->bits;
    struct reading others =
        read_reference(unwrap, &unwrap->lead, seq_state, (double)lead, position);
    struct reading time = {0};
    /* Arrival says nothing about a sender that does not keep to the sample rate. */
    const struct envelope *arrival = &unwrap->arrival;
    double span_bits = (double)MIN(arrival->count, MEMORY_PACKETS) * seq_state->nominal_bits;
    if (unwrap->bits_per_ns > 0 && arrival->count >= MIN_PACKETS &&
        arrival->high - arrival->low <= span_bits / 4)
        time = read_reference(unwrap, arrival, seq_state, arrival_bits(unwrap, packet->arrival_ns),
                              position);

    double wraps = others.is_precise || (others.is_steady && !runs_on) ? others.wraps : 0;
    wraps = wraps == 0 && time.is_precise ? time.wraps : wraps;
    *wrap_bits =
        wraps > 0 ? (int64_t)(seq_state_count_bits(
                                  seq_state, seq_state->count, packet->count,
                                  (int64_t)fmin(wraps, ceil(0x1p59 / unwrap->range_bits))) -
                              seq_state_count_bits(seq_state, seq_state->count, packet->count, 0))
                  : 0;
    return wraps > 0 || runs_on || time.is_precise ||
           (time.idle_bits <= max_delay_ns * unwrap->bits_per_ns &&
            (others.is_steady || others.idle_bits < unwrap->range_bits));
}

double unwrap_usual_lag(const struct unwrap *unwrap)
{
    return unwrap->lead.count >= MIN_PACKETS ? fmax(0, unwrap->lead.low) : 0;
}
