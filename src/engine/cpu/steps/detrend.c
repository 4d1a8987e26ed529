/* Does what `unpack` does, but first takes off the mean of the frame's present samples. The mean
 * stays in float64: rounded to float32, a large one would leave a spike. */
#include "engine/cpu/unpack.h"
#include "engine/cpu/vector.h"
#include "engine/validity.h"

#include "base/memory.h"

#include <stdlib.h>

static size_t tap_bytes(const struct transform_shape *shape)
{
    return cpu_frame_floats(shape) * sizeof(float);
}

/* The state is a window of ones. */
static int create(void **state, const struct transform_shape *shape, struct error *err)
{
    float *ones = *state = memory_new(tap_bytes(shape), 1);
    for (size_t i = 0; i < cpu_frame_floats(shape); i++)
        ones[i] = 1;
    return 0;
}

/* Adds the even and the odd numbers apart. */
VECTORISED static void add_up(const float *restrict numbers, size_t count, double sums[2])
{
    enum {
        LANES = 16
    };
    double lanes[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += numbers[i + lane];
    for (; i < count; i++)
        lanes[i % 2] += numbers[i];
    for (size_t lane = 0; lane < LANES; lane++)
        sums[lane % 2] += lanes[lane];
}

VECTORISED static void subtract_and_weigh(const double means[2], const float *restrict weights,
                                          float *restrict numbers, size_t count)
{
    double even = means[0], odd = means[1];
    for (size_t i = 0; i < count; i += 2) {
        numbers[i] = (float)(numbers[i] - even) * weights[i];
        numbers[i + 1] = (float)(numbers[i + 1] - odd) * weights[i + 1];
    }
}

static void run(const void *ones, struct cpu_frame *frame)
{
    const struct transform_shape *shape = frame->shape;
    size_t floats = cpu_frame_floats(shape);
    double sums[2] = {0};
    for (uint32_t tap = shape->taps; tap-- > 0;) {
        unpack_tap(frame, tap, ones, frame->samples);
        add_up(frame->samples, floats, sums);
    }
    const struct mask_share all = {0, (uint32_t)shape_span(shape), 0, 1};
    double present =
        fmax(1, all.end - (frame->mask ? validity_count_missing(frame->mask, all) : 0));
    const double means[] = {(shape->is_complex ? sums[0] : sums[0] + sums[1]) / present,
                            (shape->is_complex ? sums[1] : sums[0] + sums[1]) / present};

    for (uint32_t tap = 0; tap < shape->taps; tap++) {
        float *samples = tap ? frame->scratch : frame->samples;
        if (tap)
            unpack_tap(frame, tap, ones, samples);
        subtract_and_weigh(means, frame->window.weights + tap * floats, samples, floats);
        unpack_zero_missing(frame, (size_t)tap * shape->length, shape->length, samples);
        if (tap)
            unpack_fold(samples, frame->samples, floats);
    }
}

const struct cpu_step cpu_step_detrend = {run, tap_bytes, create, free};
