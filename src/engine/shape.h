/* shape.h: what the steps of both engines work on. Compiled as C and as CUDA. */
#pragma once

#include "config/fft.h"
#include "engine/sample.h"

/* The memory of a sample ring: a circular buffer for each substream. */
struct sample_buffer {
    uint8_t *memory;
    size_t substream_bytes; /* a power of two */
    uint32_t n_substreams;
};

/* Where a signal's samples lie. */
struct engine_signal {
    uint32_t substream, interleave_index;
    /* -1 if it is inverted, else 1: the factor for each Q, or for each odd real sample of a frame.
     */
    float sign;
};

/* A transform is the chain of steps.def, made for one FFT of some signals. */
struct transform_shape {
    const struct fft_config *fft;
    uint32_t size, taps, bins;
    uint32_t length; /* of a tap: `size`, or fewer samples that zeros follow */
    struct grid grid;
    bool is_complex;
    uint32_t max_frames; /* in a batch */
    uint32_t n_signals;
    const struct engine_signal *signals;
    /* With channelised input, `signals` has this many for each true one, in ascending order of
     * frequency, and only the central `channel_bins` of each count. Otherwise both are 0. */
    uint32_t n_channels, channel_bins;
};

/* Samples that never arrived, counted from the start of a batch. */
struct gap {
    uint32_t signal, n_signals, begin, end;
};

enum step {
#define STEP(name, condition) STEP_##name,
#include "engine/steps.def"
#undef STEP
    STEPS
};

/* Lists the steps that the transform has, followed by STEPS. */
void shape_list_steps(const struct transform_shape *shape, enum step steps[STEPS + 1]);

/* Returns the number of samples in a frame. */
static inline int64_t shape_span(const struct transform_shape *shape)
{
    return (int64_t)shape->taps * shape->length;
}

/* Returns the number of samples from the start of a batch to its end. */
static inline int64_t shape_batch_span(const struct transform_shape *shape, const struct grid *grid,
                                       uint32_t n_frames)
{
    return grid_offset(grid, n_frames - 1) + shape_span(shape);
}

/* Whether one of the signals has the substream's sample number `index`. */
BOTH_ENGINES bool signals_include(const struct engine_signal *signals, uint32_t n_signals,
                                  const struct sample_layout *layout, uint32_t substream,
                                  uint64_t index)
{
    uint32_t interleave_index = (uint32_t)(index / layout->run % layout->interleave);
    for (uint32_t i = 0; i < n_signals; i++)
        if (signals[i].substream == substream && signals[i].interleave_index == interleave_index)
            return true;
    return false;
}
