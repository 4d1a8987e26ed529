#include "sequencer/align.h"

/* This never aligns signals that have a clock: it chooses among the starts that a short counter
 * allows, and shows how far one lags. Senders may take turns in bursts, so of the starts that the
 * order leaves open, this is the one nearest to beginning together. */
double align_observe_start(const struct candidate *reference, const struct candidate *other)
{
    const struct estimate *own = &other->estimate, *base = &reference->estimate;
    double low = INFINITY, high = -INFINITY;
    int64_t head = NO_POSITION;
    for (size_t i = 0, at = 0; i < own->count; i++) {
        for (; at < base->count && reference->orders[at] < other->orders[i]; at++)
            head = MAX(head, base->positions[at]);
        if (head == NO_POSITION || at == base->count || own->positions[i] == NO_POSITION)
            continue;
        double start = (double)(head - base->lowest_position) -
                       (double)(own->positions[i] - own->lowest_position);
        start -= other->entry->usual_lag_bits - reference->entry->usual_lag_bits;
        low = fmin(low, start);
        high = fmax(high, start);
    }
    return low <= high ? fmin(fmax(0, low), high) : 0;
}

static double start_by_timestamps(const struct estimate *reference, const struct estimate *other)
{
    const struct seq_state *seq_state = &reference->seq_state;
    /* Round to whole packets if jitter explains the remainder, else to whole samples. */
    double bits = estimate_timestamp_distance(reference, other);
    double packets = rint(bits / seq_state->nominal_bits) * seq_state->nominal_bits;
    double jitter =
        seq_state->jitter_bits + other->seq_state.jitter_bits - seq_state->stride_bits / 2.0;
    return fabs(bits - packets) <= jitter
               ? packets
               : rint(bits / seq_state->stride_bits) * seq_state->stride_bits;
}

double align_measure_start(const struct candidate *reference, const struct candidate *other)
{
    const struct seq_state *seq_state = &reference->estimate.seq_state;
    const struct packet *from = reference->estimate.lowest, *to = other->estimate.lowest;
    if (seq_state->counting.local) {
        double bits = from->timestamp.is_utc && to->timestamp.is_utc
                          ? seq_state_timestamp_distance(seq_state, from->timestamp, to->timestamp)
                          : 0;
        return rint(bits / seq_state->stride_bits) * seq_state->stride_bits;
    }
    if (seq_state->has_timestamps && other->estimate.seq_state.has_timestamps)
        return start_by_timestamps(&reference->estimate, &other->estimate);

    double counted = (double)seq_state_count_bits(seq_state, from->count, to->count, 0);
    double observed = align_observe_start(reference, other),
           range = seq_state_range_bits(seq_state);
    counted = (double)seq_state_count_bits(seq_state, from->count, to->count,
                                           llrint((observed - counted) / range));
    /* Unless the protocol says that substreams share a count, assume so only if that nearly agrees
     * with beginning together, or with the order of the packets. Else only that order is left. */
    double near = 2.0 * seq_state->nominal_bits;
    if (seq_state->counting.shared || fabs(counted) <= near || fabs(counted - observed) <= near)
        return counted;
    return fabs(observed) <= near
               ? 0
               : rint(observed / seq_state->nominal_bits) * seq_state->nominal_bits;
}
