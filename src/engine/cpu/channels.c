#include "engine/cpu/channels.h"

#include "engine/cpu/gather.h"

enum {
    TILE_SAMPLES = 1 << 15,
    /* With fewer, a channel whose samples are adjacent would use little of each cache line. */
    MIN_TILE_FRAMES = 16,
};

uint32_t channels_tile_frames(const struct transform_shape *shape)
{
    return shape->grid.hop > 1
               ? 1
               : MIN(MAX(TILE_SAMPLES / shape->n_signals, MIN_TILE_FRAMES), shape->max_frames);
}

void channels_weigh(const struct cpu_frame *frame, float *weights)
{
    const struct batch *batch = frame->batch;
    size_t n_signals = frame->shape->n_signals;
    for (size_t i = 0; i < batch->n_frames * n_signals; i++)
        weights[i] = 1;
    for (const struct gap *gap = batch->gaps; gap < batch->gaps + batch->n_gaps; gap++)
        for (int64_t at = grid_count(&batch->grid, gap->begin);
             at < grid_count(&batch->grid, gap->end); at++)
            memset(weights + (size_t)at * n_signals + gap->signal, 0,
                   gap->n_signals * sizeof(*weights));
}

uint32_t channels_unpack(const struct cpu_frame *frame, uint32_t first, float *weights, float *tile)
{
    const struct transform_shape *shape = frame->shape;
    const struct batch *batch = frame->batch;
    size_t stride = 2 * (size_t)shape->n_signals;
    uint32_t count = MIN(channels_tile_frames(shape), batch->n_frames - first);
    for (size_t signal = 0; signal < shape->n_signals; signal++) {
        float *out = tile + 2 * signal;
        gather_samples(frame->ring, shape->signals[signal],
                       (uint64_t)(batch->first_sample + grid_offset(&batch->grid, first)), count,
                       out, stride);
        for (size_t n = 0; n < count && shape->signals[signal].sign < 0; n++)
            out[n * stride + 1] = -out[n * stride + 1];
    }
    for (size_t i = 0; weights && i < (size_t)count * shape->n_signals; i++) {
        float *weight = weights + (size_t)first * shape->n_signals + i;
        if (*weight == 0 || !isfinite(tile[2 * i]) || !isfinite(tile[2 * i + 1]))
            *weight = tile[2 * i] = tile[2 * i + 1] = 0;
    }
    return count;
}
