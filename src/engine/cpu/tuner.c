#include "engine/cpu/tuner.h"

#include "base/memory.h"
#include "engine/cpu/planner.h"
#include "engine/cpu/vector.h"

#include <stdalign.h>
#include <stdlib.h>

enum {
    /* The oscillator is the product of a table of this many steps and one of larger steps. */
    FINE_STEPS = 16
};

struct cpu_tuner {
    struct tuner_shape shape;
    struct ring_params ring;
    fftwf_plan plan;
    struct channel {
        struct mixer mixer;
        struct tuned_value fine[FINE_STEPS], coarse[TUNER_POINTS / FINE_STEPS];
    } channels[];
};

struct cpu_tuner *cpu_tuner_create(const struct tuner_shape *shape)
{
    struct cpu_tuner *tuner =
        memory_new(1, sizeof(*tuner) + shape->n_signals * sizeof(struct channel));
    tuner->shape = *shape;
    tuner->ring = tuner_ring(shape, memory_map(tuner_ring_bytes(shape)));
    tuner->plan = planner_plan(TUNER_POINTS, true);
    if (tuner->ring.buffer.memory && tuner->plan)
        return tuner;
    cpu_tuner_destroy(tuner);
    return NULL;
}

static struct tuned_value turn_of(uint64_t phase)
{
    double angle = (double)(int64_t)phase * (M_PI / 0x1p63);
    return (struct tuned_value){(float)cos(angle), (float)sin(angle)};
}

void cpu_tuner_set_mixers(struct cpu_tuner *tuner, const struct mixer *mixers)
{
    for (struct channel *channel = tuner->channels;
         channel < tuner->channels + tuner->shape.n_signals; channel++) {
        channel->mixer = *mixers++;
        uint64_t step = tuning_rotation(&channel->mixer, 0).step;
        for (size_t i = 0; i < COUNT_OF(channel->fine); i++)
            channel->fine[i] = turn_of(step * i);
        for (size_t i = 0; i < COUNT_OF(channel->coarse); i++)
            channel->coarse[i] = turn_of(step * i * FINE_STEPS);
    }
}

void cpu_tuner_destroy(struct cpu_tuner *tuner)
{
    if (tuner->plan)
        planner_destroy(tuner->plan);
    memory_unmap(tuner->ring.buffer.memory, tuner_ring_bytes(&tuner->shape));
    free(tuner);
}

const struct ring_params *cpu_tuner_ring(const struct cpu_tuner *tuner)
{
    return &tuner->ring;
}

/* As tuning_fold, for bins that lie side by side. */
VECTORISED static void fold_adjacent(const float *restrict response, const float *restrict x,
                                     struct tuned_value *restrict points)
{
    for (size_t i = 0; i < TUNER_POINTS; i++)
        points[i] = (struct tuned_value){response[i] * x[2 * i], response[i] * -x[2 * i + 1]};
    for (size_t i = TUNER_POINTS; i < TUNER_BINS; i++) {
        points[i - TUNER_POINTS].re += response[i] * x[2 * i];
        points[i - TUNER_POINTS].im += response[i] * -x[2 * i + 1];
    }
}

static void fold(const struct tuner_shape *shape, const struct mixer *mixer, const float *spectrum,
                 struct tuned_value *points)
{
    bool is_mirrored;
    uint32_t first = tuning_index(shape, mixer->first_bin, &is_mirrored),
             last = tuning_index(shape, mixer->first_bin + TUNER_BINS - 1, &is_mirrored);
    if (last - first == TUNER_BINS - 1)
        fold_adjacent(mixer->response, spectrum + 2 * (size_t)first, points);
    else
        for (uint32_t point = 0; point < TUNER_POINTS; point++)
            points[point] = tuning_fold(shape, mixer, spectrum, point);
}

static inline struct tuned_value multiply(struct tuned_value a, struct tuned_value b)
{
    return (struct tuned_value){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* A ring's length and a frame's hop are multiples of FINE_STEPS, so no such run wraps. */
VECTORISED static void mix(const struct cpu_tuner *tuner, uint32_t signal, int64_t frame,
                           const struct tuned_value *restrict points,
                           struct tuned_value *restrict ring)
{
    const struct channel *channel = &tuner->channels[signal];
    struct tuned_value start = turn_of(tuning_rotation(&channel->mixer, frame).phase);
    for (uint32_t point = TUNER_REACH; point < TUNER_REACH + TUNER_HOP; point += FINE_STEPS) {
        struct tuned_value turn = multiply(start, channel->coarse[point / FINE_STEPS]),
                           *out = ring + tuning_place(&tuner->shape, signal, frame, point);
        for (size_t i = 0; i < FINE_STEPS; i++)
            out[i] = tuning_mix(channel->mixer.sign, points[point + i],
                                multiply(turn, channel->fine[i]));
    }
}

static void find_missing(const struct cpu_frame *frame, uint32_t decimation, bool *is_missing)
{
    uint8_t lacks[TUNER_POINTS];
    for (uint32_t point = 0; point < TUNER_POINTS; point++)
        lacks[point] = validity_count_missing(
                           frame->mask, (struct mask_share){point * decimation,
                                                            (point + 1) * decimation, 0, 1}) > 0;
    for (uint32_t point = TUNER_REACH; point < TUNER_REACH + TUNER_HOP; point++)
        is_missing[point] = tuning_is_missing(lacks, point);
}

void cpu_tuner_add(const struct cpu_tuner *tuner, const struct cpu_frame *frame, int64_t number)
{
    const struct tuner_shape *shape = &tuner->shape;
    alignas(64) struct tuned_value folded[TUNER_POINTS], points[TUNER_POINTS];
    bool is_missing[TUNER_POINTS] = {0};
    if (frame->mask)
        find_missing(frame, shape->decimation, is_missing);
    uint32_t count = shape->n_signals / shape->n_sources;
    for (uint32_t signal = frame->signal * count; signal < (frame->signal + 1) * count; signal++) {
        fold(shape, &tuner->channels[signal].mixer, frame->spectrum, folded);
        fftwf_execute_dft(tuner->plan, (fftwf_complex *)folded, (fftwf_complex *)points);
        for (uint32_t point = 0; point < TUNER_POINTS && frame->mask; point++)
            points[point].re = is_missing[point] ? NAN : points[point].re;
        mix(tuner, signal, number, points, (struct tuned_value *)tuner->ring.buffer.memory);
    }
}
