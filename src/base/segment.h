/* segment.h: a stretch of one rate, format, tuning and unbroken clock. */
#pragma once

#include "base/bounds.h"
#include "base/format.h"

#include <math.h>

struct signal_info {
    uint64_t id;
    unsigned substream;        /* which lane carries it */
    unsigned interleave_index; /* its place among the signals that take turns in that lane */
    double frequency_hz;       /* of baseband 0 Hz */
    double reference_db;       /* the sender's reference level */
};

struct segment {
    uint32_t number;
    const char *reason; /* why it began */
    struct format format;
    long double rate_hz;
    unsigned interleave; /* signals that take turns in each lane, taken or not */
    bool inverted;
    int64_t start_ns;
    double start_rest_ns; /* what rounding took from it, where hosts must agree; else 0 */
    bool is_counted;
    __int128 first_count; /* if so, the sender's own count of samples at position 0 */
    const char *time_source;
    int64_t reach_bits; /* how far past the settled position a packet can end */
    unsigned n_substreams;
    unsigned n_signals;
    struct signal_info signals[MAX_SIGNALS];
};

/* One sample of each signal in a lane. */
static inline int64_t segment_instant_bits(const struct segment *segment)
{
    return (int64_t)format_sample_bits(segment->format) * segment->interleave;
}

/* Halves go up on either side of zero, so that a whole number more changes nothing else. */
static inline long double segment_round_ns(long double ns)
{
    return floorl(ns + 0.5L);
}

/* Computed from the start each time, so that rounding never adds up. Saturates in the year 2255. */
static inline int64_t segment_time_ns(const struct segment *segment, int64_t sample)
{
    long double ns =
        segment->start_ns +
        segment_round_ns((long double)sample * 1e9L / segment->rate_hz + segment->start_rest_ns);
    return (int64_t)fminl(ns, 9e18L);
}

/* Moves the start on by some samples. */
static inline void segment_skip(struct segment *segment, int64_t samples)
{
    long double ns = (long double)samples * 1e9L / segment->rate_hz + segment->start_rest_ns;
    segment->start_ns = segment_time_ns(segment, samples);
    segment->start_rest_ns = (double)(ns - segment_round_ns(ns));
}

/* How far one lane may lag behind the others, unless input.reorder allows more. A silent lane
 * delays them by this much, and the timeline must hold it. */
static inline double segment_lag_bits(double substream_bits_per_s)
{
    return fmin(0.25 * substream_bits_per_s, 8.0 * 96 * MIB);
}
