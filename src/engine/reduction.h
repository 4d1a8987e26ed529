/* reduction.h: a reduction computes one output's rows from one batch of spectra. Compiled as
 * C and as CUDA.
 *
 * The batch is divided into parts, one for each row that it touches. The first part may continue a
 * row from earlier batches, and the last may leave a row unfinished. Those sums are carried from
 * batch to batch in order and in float64, so a row does not depend on the batch boundaries. */
#pragma once

#include "base/row.h"
#include "base/sample_clock.h"
#include "engine/sample.h"

#include <math.h>

/* What an output's rows know of a signal throughout a segment. */
struct row_signal {
    double scale; /* from the engine's |X|^2 to calibrated power */
    double first_frequency_hz;
};

struct reduction {
    struct row_layout layout;
    uint32_t n_frames, n_signals;
    uint32_t all_bins;        /* bins in a signal's full spectra, those of all its channels */
    uint32_t first_bin, bins; /* the bins in the output's band */
    /* Other input counts as one channel, whose `channel_bins` are 0. `first_bin` counts from the
     * first channel's first. */
    uint32_t n_channels, channel_bins;
    uint32_t fft_size; /* of a channel, whose central bins are the ones that count */
    bool one_sided;
    bool needs_whole; /* exclude frames with missing samples, whatever their weight */
    double threshold; /* the power threshold for occupancy */
    float gain;       /* from the engine's values to the numbers of `complex` or `iq` */
    bool rights_iq;   /* `iq` of an inverted signal is conjugated */
    uint64_t average; /* frames in a row */
    uint64_t carried; /* frames of the first part's row that came before this batch */
    uint32_t n_rows;  /* parts that finish their row */
    uint32_t n_parts; /* n_rows, or one more */
    uint8_t *rows;    /* NULL to discard them */

    /* For the rows' heads. The first part's row begins at `first_sample` of the segment. */
    struct sample_clock clock;
    int64_t first_sample, row_samples;
    double bin_width_hz;
    uint32_t segment;

    /* The engine sets the rest. */
    enum product product; /* the one that is being computed */
    /* [frame][signal][channel], or NULL if all are 1. A weight of 1 marks a complete frame, 0
     * excludes the frame, and other values make up for missing samples. */
    const float *frame_weights;
    const uint32_t
        *counts; /* [row][signal][channel]: frames used, with rows `counts_stride` apart */
    size_t counts_stride;
    const struct row_signal *signals;
};

BOTH_ENGINES uint32_t reduction_channel_of(const struct reduction *work, uint32_t bin)
{
    return work->channel_bins ? (work->first_bin + bin) / work->channel_bins : 0;
}

/* Returns the first of the row's bins that lies in this channel or a later one. */
BOTH_ENGINES uint32_t reduction_channel_begin(const struct reduction *work, uint32_t channel)
{
    return channel == work->n_channels ? work->bins
           : channel                   ? channel * work->channel_bins - work->first_bin
                                       : 0;
}

/* Returns where a bin of the row lies in a signal's full spectra. */
BOTH_ENGINES uint32_t reduction_spectrum_index(const struct reduction *work, uint32_t bin)
{
    uint32_t unused = work->channel_bins ? work->fft_size - work->channel_bins : 0;
    return work->first_bin + bin +
           (unused ? reduction_channel_of(work, bin) * unused + unused / 2 : 0);
}

BOTH_ENGINES float reduction_frame_weight(const struct reduction *work, uint32_t frame,
                                          uint32_t signal, uint32_t channel)
{
    float weight =
        work->frame_weights
            ? work->frame_weights[((size_t)frame * work->n_signals + signal) * work->n_channels +
                                  channel]
            : 1;
    return work->needs_whole && weight != 1 ? 0 : weight;
}

/* Returns the first frame of a part, which is also the end of the previous part. */
BOTH_ENGINES uint32_t reduction_part_begin(const struct reduction *work, uint32_t part)
{
    uint64_t frame = part ? part * work->average - work->carried : 0;
    return frame < work->n_frames ? (uint32_t)frame : work->n_frames;
}

/* Whether a signal's frame counts in the row's `frames`. If the output has only products of pairs,
 * another signal's must be complete too. */
BOTH_ENGINES bool reduction_uses_frame(const struct reduction *work, uint32_t frame,
                                       uint32_t signal, uint32_t channel)
{
    if (reduction_frame_weight(work, frame, signal, channel) == 0)
        return false;
    bool is_used = work->layout.products & ~PAIR_PRODUCTS;
    for (uint32_t other = 0; other < work->n_signals && !is_used; other++)
        is_used = other != signal && reduction_frame_weight(work, frame, other, channel) == 1;
    return is_used;
}

/* Returns the factor from |X|^2 to calibrated power. For a real signal it is doubled, except in the
 * first and last bin, to include the power at the negative frequency. */
BOTH_ENGINES double reduction_scale(const struct reduction *work, uint32_t signal, uint32_t bin)
{
    bin += work->first_bin;
    return work->signals[signal].scale *
           (work->one_sided && bin > 0 && bin + 1 < work->all_bins ? 2 : 1);
}

/* Returns the field at offset `at` of a row. */
BOTH_ENGINES void *reduction_field(const struct reduction *work, uint32_t row, size_t at)
{
    return work->rows + row * work->layout.bytes + at;
}

BOTH_ENGINES float *reduction_row(const struct reduction *work, uint32_t row)
{
    return (float *)reduction_field(work, row, work->layout.product_at[work->product]);
}

/* Writes a signal's share of a row's head. The first signal's includes what all have in common, and
 * the padding. */
BOTH_ENGINES void reduction_write_head(const struct reduction *work, uint32_t row, uint32_t signal,
                                       uint32_t frames)
{
    const struct row_layout *layout = &work->layout;
    struct row_head *head = (struct row_head *)reduction_field(work, row, 0);
    ((double *)(head + 1))[signal] = work->signals[signal].first_frequency_hz;
    ((uint32_t *)reduction_field(work, row, layout->frames_at))[signal] = frames;
    if (signal)
        return;
    int64_t sample = work->first_sample + row * work->row_samples;
    head->time_ns = sample_clock_time_ns(&work->clock, sample);
    head->sample = sample;
    head->bin_width_hz = work->bin_width_hz;
    *(uint32_t *)reduction_field(work, row, layout->segment_at) = work->segment;
    for (size_t at = layout->pair_frames_at; at < layout->channel_frames_at && layout->channels;
         at += 4)
        *(uint32_t *)reduction_field(work, row, at) = 0;
    for (size_t at = layout->counts_end; at < layout->values_at; at += 4)
        *(uint32_t *)reduction_field(work, row, at) = 0;
    for (size_t at = layout->values_end; at < layout->bytes; at += 2)
        *(uint16_t *)reduction_field(work, row, at) = 0;
}

/* Returns a part of X as an integer of `complex`, and counts it in `clipped` if it does not fit. */
BOTH_ENGINES int32_t reduction_quantise(const struct reduction *work, float part, uint32_t *clipped)
{
    float limit = (float)((1 << (work->layout.complex_bits - 1)) - 1),
          value = rintf(part * work->gain);
    bool fits = fabsf(value) <= limit;
    *clipped += !fits;
    return (int32_t)(fits ? value : copysignf(limit, value));
}
