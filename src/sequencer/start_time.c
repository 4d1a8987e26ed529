#include "sequencer/start_time.h"

#include "base/clock.h"
#include "base/log.h"

/* On a live source, input.epoch is used only if it gives a time this close to the arrival time. */
static const long double epoch_tolerance_ns = 5e9L;

static long double bits_to_ns(const struct segment *segment, const struct seq_state *seq_state,
                              long double bits)
{
    return bits / seq_state->stride_bits * 1e9L / segment->rate_hz;
}

static bool set_start(struct segment *segment, int64_t base_ns, long double ns, const char *source)
{
    if (fabsl(base_ns + ns) > 9e18L)
        return false;
    segment->start_ns = llroundl(base_ns + segment_round_ns(ns));
    segment->start_fraction_ns = (double)(ns - segment_round_ns(ns));
    segment->time_source = source;
    return true;
}

/* Sets the sender's sample count at position 0. A short packet count, such as VITA 49's, cannot
 * give it, so the timestamp is used instead. */
static void count_samples(struct segment *segment, const struct start_time_inputs *inputs,
                          uint64_t wraps)
{
    const struct seq_state *seq_state = &inputs->earliest->seq_state;
    const struct packet *packet = inputs->earliest->lowest;
    segment->has_sample_count = true;
    if (seq_state->counting.shared || seq_state->counting.local) {
        __int128 ticks = packet->count + ((__int128)wraps << seq_state->counting.bits);
        segment->first_count = (ticks * seq_state_tick_bits(seq_state) + inputs->skipped_bits) /
                               seq_state->stride_bits;
        return;
    }
    struct timestamp timestamp = packet->timestamp;
    bool is_in_samples = timestamp.kind == TIMESTAMP_SAMPLES;
    long double rate_hz = is_in_samples ? seq_state->timestamp_rate_hz : segment->rate_hz,
                whole_hz = floorl(rate_hz);
    long double rest = timestamp.seconds * (rate_hz - whole_hz) +
                       (is_in_samples ? timestamp.fraction : timestamp.fraction * rate_hz / 1e12L);
    segment->has_sample_count = seq_state->has_timestamps;
    segment->first_count = (__int128)whole_hz * timestamp.seconds + (__int128)roundl(rest);
}

static bool from_packets(struct segment *segment, const struct start_time_inputs *inputs)
{
    const struct seq_state *seq_state = &inputs->earliest->seq_state;
    struct timestamp timestamp = inputs->earliest->lowest->timestamp;
    if (!(seq_state->has_timestamps || seq_state->counting.has_exact_time) || !timestamp.is_utc)
        return false;
    long double ns = timestamp.kind == TIMESTAMP_PICOSECONDS
                         ? timestamp.fraction / 1e3L
                         : timestamp.fraction * 1e9L / seq_state->timestamp_rate_hz;
    ns += bits_to_ns(segment, seq_state, inputs->skipped_bits);
    return set_start(segment, timestamp.seconds * NS_PER_S, ns,
                     seq_state->counting.local ? "metadata" : "packets");
}

static bool from_epoch(struct segment *segment, const struct input_config *input,
                       const struct start_time_inputs *inputs)
{
    if (!input->epoch.known)
        return false;
    const struct seq_state *seq_state = &inputs->earliest->seq_state;
    long double tick_bits = seq_state_tick_bits(seq_state);
    long double bits = inputs->earliest->lowest->count * tick_bits + inputs->skipped_bits;
    long double behind_ns =
        inputs->arrival_ns - (input->epoch.ns + bits_to_ns(segment, seq_state, bits));

    long double wraps = 0;
    if (inputs->is_live) {
        long double range_bits = ldexpl(tick_bits, (int)seq_state->counting.bits);
        long double period_ns = bits_to_ns(segment, seq_state, range_bits);
        wraps = fmaxl(0, roundl(behind_ns / period_ns));
        bits += wraps * range_bits;
        behind_ns -= wraps * period_ns;
    }
    if ((!inputs->is_live || fabsl(behind_ns) <= epoch_tolerance_ns) &&
        set_start(segment, input->epoch.ns, bits_to_ns(segment, seq_state, bits), "epoch")) {
        count_samples(segment, inputs, (uint64_t)fminl(wraps, 0x1p60L));
        return true;
    }
    log_repeating(LEVEL_WARNING,
                  "input.epoch and the counter give a time %.6Lg s from the packets' arrival, so "
                  "the arrival time is used; check input.epoch and input.sample_rate",
                  fabsl(behind_ns) / 1e9L);
    return false;
}

void start_time_choose(struct segment *segment, const struct input_config *input,
                       const struct start_time_inputs *inputs)
{
    count_samples(segment, inputs, 0);
    bool timestamped = from_packets(segment, inputs);
    if (inputs->is_first_segment && input->start_time.known) {
        if (timestamped && segment->start_ns != input->start_time.ns)
            log_warning("input.start_time overrides the %s, at %s", segment->time_source,
                        clock_label_utc(segment->start_ns).text);
        set_start(segment, input->start_time.ns, 0, "start_time");
    } else if (!timestamped && !from_epoch(segment, input, inputs)) {
        set_start(segment, inputs->has_arrival_times ? inputs->arrival_ns : 0, 0,
                  inputs->has_arrival_times ? "arrival" : "none");
    }
}
