/* reduction.h: a reduction computes one product of one output over one batch of frames. Compiled as
 * C and as CUDA.
 *
 * The batch is divided into parts, one for each row that it touches. The first part may continue a
 * row from earlier batches, and the last may leave a row unfinished. Those sums are carried from
 * batch to batch in order and in float64, so a row does not depend on the batch boundaries. */
#pragma once

#include "base/product.h"
#include "engine/sample.h"

struct reduction {
    enum product product;
    uint32_t n_frames, n_signals;
    uint32_t all_bins;        /* bins in a full spectrum */
    uint32_t first_bin, bins; /* the bins in the output's band */
    bool one_sided;
    bool needs_whole; /* exclude frames with missing samples, whatever their weight */
    double threshold; /* the power threshold for occupancy */
    uint64_t average; /* frames in a row */
    uint64_t carried; /* frames of the first part's row that were in earlier batches */
    uint32_t n_rows;  /* parts that finish their row */
    uint32_t n_parts; /* n_rows, or one more */

    /* [frame][signal], or NULL if all are 1. A weight of 1 marks a complete frame, 0 excludes the
     * frame, and other values make up for missing samples. */
    const float *frame_weights;
    const uint32_t *counts; /* [row][signal]: frames used, or NULL if all were */
    const double *scales;   /* [signal]: factors from |X|^2 to calibrated power */
    uint8_t *rows;          /* NULL to discard them */
    size_t row_bytes, values_at, pair_frames_at;
};

BOTH_ENGINES float reduction_frame_weight(const struct reduction *work, uint32_t frame,
                                          uint32_t signal)
{
    float weight =
        work->frame_weights ? work->frame_weights[(size_t)frame * work->n_signals + signal] : 1;
    return work->needs_whole && weight != 1 ? 0 : weight;
}

/* Returns the first frame of a part, which is also the end of the previous part. */
BOTH_ENGINES uint32_t reduction_part_begin(const struct reduction *work, uint32_t part)
{
    uint64_t frame = part ? part * work->average - work->carried : 0;
    return frame < work->n_frames ? (uint32_t)frame : work->n_frames;
}

BOTH_ENGINES uint32_t reduction_count(const struct reduction *work, uint32_t row, uint32_t signal)
{
    if (work->counts)
        return work->counts[(size_t)row * work->n_signals + signal];
    return reduction_part_begin(work, row + 1) - reduction_part_begin(work, row) +
           (row ? 0 : (uint32_t)work->carried);
}

/* Returns the factor from |X|^2 to calibrated power. For a real signal it is doubled, except in the
 * first and last bin, to include the power at the negative frequency. */
BOTH_ENGINES double reduction_scale(const struct reduction *work, uint32_t signal, uint32_t bin)
{
    bin += work->first_bin;
    return work->scales[signal] * (work->one_sided && bin > 0 && bin + 1 < work->all_bins ? 2 : 1);
}

BOTH_ENGINES float *reduction_row(const struct reduction *work, uint32_t row)
{
    return (float *)(work->rows + row * work->row_bytes + work->values_at);
}
