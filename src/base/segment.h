/* segment.h: describes a segment, a span of samples with one rate, format, tuning and unbroken
 * clock.
 *
 * Its signals arrive in substreams. A substream is the packets that share one counter, and carries
 * one signal or several interleaved ones. A position counts a substream's bits from the start of
 * the segment. */
#pragma once

#include "base/channels.h"
#include "base/sample_clock.h"

#include <math.h>
#include <string.h>

struct signal_info {
    uint64_t id;
    unsigned substream;        /* index of the substream that carries the signal */
    unsigned interleave_index; /* its index among that substream's interleaved signals */
    double frequency_hz;       /* of baseband 0 Hz, or of channel 0's */
    double reference_db;       /* the sender's reference level */
    bool inverted;
    int32_t first_channel; /* of a channel group */
};

struct segment {
    uint32_t number;
    const char *reason; /* why it began */
    struct format format;
    long double rate_hz;
    unsigned interleave;     /* signals interleaved in each substream, including unselected ones */
    unsigned interleave_run; /* samples of one of them before the next takes its turn */
    unsigned iq_run;         /* as in struct sample_layout */
    bool swap_iq;
    struct channels channels;
    bool may_be_sub_bands; /* nothing says whether the signals share a frequency */
    int64_t start_ns;
    /* The fraction of a nanosecond that was rounded off start_ns. It is kept only where several
     * hosts must compute the same times, and is otherwise 0. */
    double start_fraction_ns;
    bool has_sample_count;
    __int128 first_count; /* if has_sample_count, the sender's own sample count at position 0 */
    const char *time_source;
    bool has_record_times; /* each triggered record has a time of its own, which its rows take */
    /* How far a packet can end beyond the watermark, the position before which every bit has either
     * arrived or been declared lost. */
    int64_t reach_bits;
    unsigned n_substreams;
    unsigned n_signals;
    /* Channelised signals are followed by their channel groups. Each is a substream, and has the id
     * of its first signal. Channels that no group has are in the last substream. */
    unsigned n_groups;
    struct signal_info *signals; /* kept by whatever holds the segment; see segment_copy */
};

/* Returns a copy that keeps its signals in `signals`. */
static inline struct segment segment_copy(const struct segment *segment,
                                          struct signal_info *signals)
{
    struct segment copy = *segment;
    copy.signals = memcpy(signals, segment->signals,
                          (segment->n_signals + segment->n_groups) * sizeof(*signals));
    return copy;
}

/* Returns the bits in one sample of every signal of a substream. */
static inline int64_t segment_stride_bits(const struct segment *segment)
{
    return (int64_t)format_sample_bits(segment->format) * segment->interleave *
           channels_per_packet(&segment->channels);
}

/* Returns the bytes in one sample of every signal of all substreams. */
static inline double segment_sample_bytes(const struct segment *segment)
{
    return (double)segment->n_substreams * (double)segment_stride_bits(segment) / 8;
}

static inline struct sample_layout segment_layout(const struct segment *segment)
{
    struct sample_layout layout = {segment->format, segment->interleave,
                                   segment->interleave > 1 ? segment->interleave_run : 1,
                                   segment->iq_run, segment->swap_iq};
    if (segment->channels.count)
        channels_lay_out(&segment->channels, &layout);
    return layout;
}

/* A sample group is one period of a substream's layout. Returns how many samples of each of its
 * signals one holds. */
static inline int64_t segment_group_samples(const struct segment *segment)
{
    if (segment->channels.count)
        return segment->channels.block;
    struct sample_layout layout = segment_layout(segment);
    return layout.iq_run > 1 ? sample_layout_period(&layout) : layout.run;
}

static inline int64_t segment_group_bits(const struct segment *segment)
{
    return segment_group_samples(segment) * segment_stride_bits(segment);
}

/* Returns the position of the sample group that contains `sample`. */
static inline int64_t segment_bit_of(const struct segment *segment, int64_t sample)
{
    return sample / segment_group_samples(segment) * segment_group_bits(segment);
}

/* Returns how many samples of each signal lie in complete groups before position `bits`. */
static inline int64_t segment_samples_in(const struct segment *segment, int64_t bits)
{
    return bits / segment_group_bits(segment) * segment_group_samples(segment);
}

/* Rounds halves upward, also below zero, so that adding an integer before or after rounding gives
 * the same result. */
static inline long double segment_round_ns(long double ns)
{
    return floorl(ns + 0.5L);
}

struct sample_clock segment_clock(const struct segment *segment);

/* Returns a sample's time. It is computed from the segment's start, so rounding errors never
 * accumulate. */
static inline int64_t segment_time_ns(const struct segment *segment, int64_t sample)
{
    struct sample_clock clock = segment_clock(segment);
    return sample_clock_time_ns(&clock, sample);
}

/* Advances the segment's start time by `samples`. */
void segment_skip(struct segment *segment, int64_t samples);

/* Returns by how much a substream that has fallen silent delays the others: 0.25 s, but at most 96
 * MiB. */
static inline double segment_idle_lag_bits(double substream_bits_per_s)
{
    return fmin(0.25 * substream_bits_per_s, 8.0 * 96 * MIB);
}

/* Returns how far a substream, or one of its flows, may lag behind the others. The sample ring must
 * have space for that much of each, so input.max_gap is granted only up to 96 MiB, and 512 MiB in
 * all. */
static inline double segment_lag_bits(double substream_bits_per_s, double max_gap_s,
                                      unsigned n_substreams)
{
    double most = 8.0 * MIB * fmin(96, 512.0 / MAX(n_substreams, 1));
    return fmax(segment_idle_lag_bits(substream_bits_per_s),
                fmin(max_gap_s * substream_bits_per_s, most));
}
