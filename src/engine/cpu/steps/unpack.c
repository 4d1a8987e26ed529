/* Unpacks and windows a frame, and folds the taps of a filter bank. */
#include "engine/cpu/unpack.h"

static size_t tap_bytes(const struct transform_shape *shape)
{
    return shape->taps > 1 ? cpu_frame_floats(shape) * sizeof(float) : 0;
}

static void run(const void *state, struct cpu_frame *frame)
{
    size_t floats = cpu_frame_floats(frame->shape);
    for (uint32_t tap = 0; tap < frame->shape->taps; tap++) {
        float *samples = tap ? frame->scratch : frame->samples;
        unpack_tap(frame, tap, frame->window.weights + tap * floats, samples);
        if (tap)
            unpack_fold(samples, frame->samples, floats);
    }
}

const struct cpu_step cpu_step_unpack = {run, tap_bytes};
