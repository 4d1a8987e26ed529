#include "sequencer/timebase.h"

#include "base/clock.h"
#include "base/log.h"

/* Seconds before the year 2000 count from something else than 1970, such as the sender's start. */
static const uint32_t earliest_date_s = 946684800;

static long double ns_per_bit(const struct segment *segment)
{
    return 1e9L / segment->rate_hz / segment_stride_bits(segment);
}

/* Returns by how much two clocks may disagree after this long, without either having stopped. */
static long double drift_tolerance_ns(long double elapsed_ns)
{
    return fminl(fmaxl(fabsl(elapsed_ns) / 4, 5e7L), 5e8L + fabsl(elapsed_ns) / 1000);
}

/* Sets the sender's sample count at position 0. A short packet count, such as VITA 49's, cannot
 * give it, so the timestamp is used instead. */
static void count_samples(struct segment *segment, const struct segment_start *start,
                          uint64_t wraps)
{
    const struct seq_state *seq_state = &start->earliest->seq_state;
    const struct counting *counting = &seq_state->counting;
    const struct packet *packet = start->earliest->lowest;
    segment->has_sample_count = true;
    if (counting->shared || counting->local) {
        segment->first_count =
            (estimate_sender_position(start->earliest, wraps).bits + start->skipped_bits) /
            seq_state->stride_bits;
        return;
    }
    struct timestamp timestamp = packet->timestamp;
    bool is_in_samples = timestamp.kind == TIMESTAMP_SAMPLES;
    long double rate_hz = is_in_samples ? seq_state->timestamp_rate_hz : segment->rate_hz,
                whole_hz = floorl(rate_hz);
    long double rest =
        timestamp.seconds * (rate_hz - whole_hz) +
        (is_in_samples ? (long double)timestamp.fraction / seq_state->ticks_per_sample
                       : timestamp.fraction * rate_hz / 1e12L);
    segment->has_sample_count = seq_state->has_timestamps;
    segment->first_count = (__int128)whole_hz * timestamp.seconds + (__int128)roundl(rest);
}

/* Returns the start time by the sender's count and input.epoch. */
static struct fine_time read_count(const struct timebase *timebase, const struct segment *segment,
                                   const struct segment_start *start, uint64_t wraps)
{
    struct sender_position position = estimate_sender_position(start->earliest, wraps);
    __int128 bits = position.bits + start->skipped_bits;
    int64_t stride = segment_stride_bits(segment);
    return fine_time_after(timebase->setup->config->input.epoch.ns, bits / stride,
                           ((long double)(bits % stride) + position.fraction) / stride,
                           segment->rate_hz);
}

/* Reads the start time off the timestamps, and returns whether they tell UTC. */
static bool read_timestamps(const struct timebase *timebase, const struct segment *segment,
                            const struct segment_start *start, struct fine_time *time)
{
    const struct seq_state *seq_state = &start->earliest->seq_state;
    struct timestamp timestamp = start->earliest->lowest->timestamp;
    if (seq_state->counting.has_seconds) {
        *time = read_count(timebase, segment, start, 0);
        return !timebase->setup->config->input.epoch.known &&
               timestamp.seconds >= earliest_date_s && fabsl(time->base_ns + time->ns) <= 9e18L;
    }
    long double ns = timestamp.kind == TIMESTAMP_PICOSECONDS
                         ? timestamp.fraction / 1e3L
                         : timestamp.fraction * 1e9L / seq_state->timestamp_rate_hz /
                               seq_state->ticks_per_sample;
    *time = (struct fine_time){timestamp.seconds * NS_PER_S,
                               ns + start->skipped_bits * ns_per_bit(segment) +
                                   start->earliest->description.adjustment_ns};
    if (!(seq_state->has_timestamps || seq_state->counting.has_exact_time) ||
        fabsl(time->base_ns + time->ns) > 9e18L)
        return false;
    /* Seconds of no stated epoch may still be POSIX, which the arrival time shows. */
    struct fine_time arrival = {start->arrival_ns + timebase->utc_offset_ns};
    return timestamp.is_utc || (timestamp.seconds && timebase->setup->has_arrival_times &&
                                fabsl(fine_time_between(arrival, *time)) <= UTC_TOLERANCE_NS);
}

/* Returns the leap seconds by which the arrival time shows `stamped` to be ahead of POSIX time.
 * Senders count them from 1972, add 2 for the two years before, or add 10 as TAI does. */
static int64_t find_leap_ns(struct fine_time stamped, int64_t arrival_utc_ns)
{
    int64_t arrival_s = arrival_utc_ns / NS_PER_S;
    int64_t since_1972 = clock_leap_seconds(arrival_s);
    const int64_t choices[] = {since_1972, since_1972 + 2, since_1972 + 10};
    long double ahead_ns = fine_time_between((struct fine_time){arrival_utc_ns}, stamped);
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (fabsl(ahead_ns - choices[i] * 1e9L) < 1e9L)
            return choices[i] * NS_PER_S;
    return 0;
}

/* Measures, by the sender's clock, from the last segment's start to this one's. Returns whether
 * that clock ran unbroken in between. `stamped` is NULL unless timestamps tell UTC. */
static bool measure_elapsed(const struct timebase *timebase, const struct segment_start *start,
                            const struct fine_time *stamped, long double *elapsed_ns)
{
    const struct segment_end *end = &timebase->end;
    const struct seq_state *old = &end->seq_state;
    const struct packet *packet = start->earliest->lowest;
    bool has_arrival_times = timebase->setup->has_arrival_times;
    int64_t counted;
    long double bits = end->position;
    if (old->has_timestamps && packet->timestamp.kind == old->timestamp.kind)
        bits = old->first_position + (long double)seq_state_timestamp_distance(
                                         old, old->first_timestamp, packet->timestamp);
    else if ((old->counting.shared || (old->counting.local && !has_arrival_times)) &&
             seq_state_count_distance(old, old->count, packet->count, &counted))
        bits = (long double)old->position + counted;
    else if (end->is_broken && !(stamped && timebase->is_stamped))
        return false;
    *elapsed_ns = stamped && timebase->is_stamped
                      ? fine_time_between(timebase->stamped, *stamped)
                      : (bits + start->skipped_bits) * timebase->ns_per_bit;

    long double step_ns = *elapsed_ns - end->position * timebase->ns_per_bit;
    long double waited_ns = (long double)start->arrival_ns - end->arrival_ns;
    if (step_ns < -end->slack_bits * timebase->ns_per_bit)
        return false;
    if (!has_arrival_times ||
        (!start->follows_silence && step_ns <= timebase->setup->config->input.max_gap * 1e9L))
        return true;
    return fabsl(step_ns - waited_ns) <=
           drift_tolerance_ns(waited_ns) + old->nominal_bits * timebase->ns_per_bit;
}

/* Whether input.epoch still holds after the sender's clock broke. It does not if the counter went
 * back, or stood still while time passed: the sender then has a new epoch. */
static bool epoch_still_holds(const struct timebase *timebase, long double time_ns,
                              long double late_ns, const struct segment_start *start)
{
    long double waited_ns = (long double)start->arrival_ns - timebase->epoch_arrival_ns;
    long double packet_ns = timebase->end.seq_state.nominal_bits * timebase->ns_per_bit;
    return time_ns >= timebase->epoch_time_ns - packet_ns &&
           late_ns <= drift_tolerance_ns(waited_ns) + packet_ns &&
           (!timebase->setup->is_live || late_ns >= -UTC_TOLERANCE_NS);
}

/* `expected` is the start time if the last segment was dated by the epoch and its clock ran on. */
static bool read_epoch(const struct timebase *timebase, struct segment *segment,
                       const struct segment_start *start, const struct fine_time *expected,
                       struct fine_time *time)
{
    const struct sequencer_setup *setup = timebase->setup;
    const struct seq_state *seq_state = &start->earliest->seq_state;
    long double range_ns = seq_state_range_bits(seq_state) * ns_per_bit(segment);
    *time = read_count(timebase, segment, start, 0);

    /* Once the epoch has been used, arrival is compared with itself, so that it does not matter
     * what the host's clock says. A capture's first segment has only the epoch to go by. */
    bool is_relative = timebase->has_used_epoch && setup->has_arrival_times;
    struct fine_time guess = {start->arrival_ns + timebase->utc_offset_ns};
    if (is_relative)
        guess.base_ns = timebase->epoch_time_ns + (start->arrival_ns - timebase->epoch_arrival_ns);
    guess = expected ? *expected : guess;
    uint64_t wraps = 0;
    if (expected || is_relative || setup->is_live)
        wraps =
            (uint64_t)fminl(fmaxl(0, roundl(fine_time_between(*time, guess) / range_ns)), 0x1p60L);
    *time = read_count(timebase, segment, start, wraps);

    long double late_ns = fine_time_between(*time, guess), time_ns = time->base_ns + time->ns;
    bool holds = expected || (is_relative ? epoch_still_holds(timebase, time_ns, late_ns, start)
                                          : !setup->is_live || fabsl(late_ns) <= UTC_TOLERANCE_NS);
    if (holds && fabsl(time_ns) <= 9e18L) {
        count_samples(segment, start, wraps);
        return true;
    }
    log_repeating(LEVEL_WARNING,
                  "input.epoch and the counter give a time %.6Lg s from the packets' arrival, so "
                  "the arrival time is used; check input.epoch and input.sample_rate",
                  fabsl(late_ns) / 1e9L);
    return false;
}

/* Returns the time source, and sets `time`, for a segment that input.start_time does not date. */
static const char *choose_source(struct timebase *timebase, struct segment *segment,
                                 const struct segment_start *start,
                                 const struct fine_time *expected, struct fine_time *time)
{
    const struct sequencer_setup *setup = timebase->setup;
    bool was_from_epoch = timebase->is_from_epoch;
    timebase->is_from_epoch = false;
    if (timebase->is_stamped) {
        if (!expected && setup->has_arrival_times)
            timebase->leap_ns =
                start->earliest->lowest->timestamp.may_count_leaps
                    ? find_leap_ns(timebase->stamped, start->arrival_ns + timebase->utc_offset_ns)
                    : 0;
        *time =
            (struct fine_time){timebase->stamped.base_ns - timebase->leap_ns, timebase->stamped.ns};
        return start->earliest->seq_state.counting.local ? "metadata" : "packets";
    }
    /* A clock that has left the epoch does not come back to it by running on. */
    bool has_left_epoch = expected && timebase->has_used_epoch && !was_from_epoch;
    timebase->is_from_epoch =
        (setup->config->input.epoch.known || start->earliest->seq_state.counting.has_seconds) &&
        !has_left_epoch &&
        read_epoch(timebase, segment, start, was_from_epoch ? expected : NULL, time);
    if (timebase->is_from_epoch)
        return "epoch";
    *time = (struct fine_time){
        setup->has_arrival_times ? start->arrival_ns + timebase->utc_offset_ns : 0};
    return setup->has_arrival_times ? "arrival" : "none";
}

static struct fine_time configured_start(const struct timebase *timebase,
                                         const struct segment_start *start)
{
    const struct sequencer_setup *setup = timebase->setup;
    if (setup->config->input.start_time.known)
        return (struct fine_time){setup->config->input.start_time.ns};
    return (struct fine_time){setup->has_arrival_times ? start->arrival_ns + timebase->utc_offset_ns
                                                       : setup->opened_ns};
}

/* After a wrap that this run did not see, such a counter's multiples are not the sender's. */
static void check_wrap(const struct segment *segment, const struct seq_state *seq_state,
                       int64_t record_samples)
{
    double record_bits = (double)(record_samples * segment_stride_bits(segment));
    if (seq_state->counting.bits <= 32 && fmod(seq_state_range_bits(seq_state), record_bits) != 0 &&
        segment->first_count != 0)
        log_repeating(
            LEVEL_WARNING,
            "the counter does not wrap at a multiple of input.record_samples; if it has wrapped "
            "before this segment, frames do not begin with the records");
}

void timebase_begin(struct timebase *timebase, struct segment *segment,
                    const struct segment_start *start)
{
    struct instant configured = timebase->setup->config->input.start_time;
    struct fine_time stamped, time, expected = timebase->start;
    long double elapsed_ns = 0;
    count_samples(segment, start, 0);
    if (timebase->setup->config->input.record_samples)
        check_wrap(segment, &start->earliest->seq_state,
                   timebase->setup->config->input.record_samples);
    segment->has_record_times = record_clock_is_used(timebase->setup);
    if (segment->has_record_times) {
        segment->start_ns = timebase_date(timebase, start->earliest->lowest, true);
        segment->time_source = timebase->record_clock.source;
        timebase->has_run = true;
        return;
    }
    bool is_stamped = read_timestamps(timebase, segment, start, &stamped);
    bool is_unbroken =
        timebase->has_run &&
        measure_elapsed(timebase, start, is_stamped ? &stamped : NULL, &elapsed_ns) &&
        fabsl(expected.base_ns + expected.ns + elapsed_ns) <= 9e18L;
    expected.ns += elapsed_ns;
    timebase->stamped = stamped;
    timebase->is_stamped = is_stamped;
    timebase->is_corrected = timebase->has_run ? timebase->is_corrected && is_unbroken
                                               : configured.known || configured.is_now;
    if (timebase->is_corrected) {
        time = timebase->has_run ? expected : configured_start(timebase, start);
        segment->time_source = configured.known ? "start_time" : "arrival";
    } else {
        segment->time_source =
            choose_source(timebase, segment, start, is_unbroken ? &expected : NULL, &time);
    }
    if (timebase->is_corrected && !timebase->has_run && is_stamped &&
        fabsl(fine_time_between(stamped, time)) >= 1)
        log_warning("input.start_time overrides the %s, at %s",
                    start->earliest->seq_state.counting.local ? "metadata" : "packets",
                    clock_label_utc(stamped.base_ns + llroundl(stamped.ns)).text);

    segment->start_ns = llroundl(time.base_ns + segment_round_ns(time.ns));
    segment->start_fraction_ns = (double)(time.ns - segment_round_ns(time.ns));
    timebase->start = (struct fine_time){segment->start_ns, segment->start_fraction_ns};
    timebase->ns_per_bit = ns_per_bit(segment);
    timebase->has_run = true;
}

void timebase_end(struct timebase *timebase, const struct segment_end *end)
{
    timebase->end = *end;
    if (end->is_broken)
        record_clock_note_break(&timebase->record_clock);
    if (!timebase->is_from_epoch)
        return;
    timebase->has_used_epoch = true;
    timebase->epoch_time_ns =
        (int64_t)fminl(timebase->start.base_ns + end->position * timebase->ns_per_bit, 9e18L);
    timebase->epoch_arrival_ns = end->arrival_ns;
}
