/* tuning.h: the arithmetic of tuning, by fast convolution. Compiled as C and as CUDA.
 *
 * A frame of TUNER_POINTS x D input samples has one FFT for all frequencies. For each, the bins
 * around it are weighed by the filter and folded, and an FFT of TUNER_POINTS gives the tuned
 * samples. The filter wraps round at both ends of a frame, so those are left out, and frames
 * overlap.
 *
 * A missing tuned sample is NaN. Whatever reads them then needs no list of gaps, although only the
 * engine knows which input samples were not finite. */
#pragma once

#include "engine/shape.h"
#include "engine/validity.h"

enum {
    TUNER_REACH = 16, /* tuned samples on either side that the filter spans */
    TUNER_HOP = TUNER_POINTS - 2 * TUNER_REACH,
    TUNER_BINS = 320, /* in which the filter is not yet 95 dB down */
};

/* The filter is a sinc under this Kaiser window, which puts it 90 dB down from 0.6 of the tuned
 * rate on. */
#define TUNER_BETA 9.5

/* What makes one tuned signal. Phases are in turns times 2^128, so that they wrap by themselves. */
struct mixer {
    unsigned __int128 phase, step; /* at tuned sample 0, and from one to the next */
    uint32_t source;               /* an index into the signals of the tuner's transform */
    int32_t first_bin;             /* counted from baseband 0 Hz */
    float sign; /* -1 if the input is inverted, and NaN if it lacks the frequency */
    float response[TUNER_BINS];
};

struct tuner_shape {
    uint32_t decimation;
    bool is_complex; /* its input */
    uint32_t n_sources, n_signals;
    uint32_t max_frames;   /* in a batch */
    uint64_t ring_samples; /* of each signal; a power of two */
};

struct tuned_value {
    float re, im;
};

/* Returns the index in a spectrum of the bin that many above 0 Hz, which the sampling repeats. Real
 * samples have only half the bins, and `is_mirrored` says if it is the conjugate of that one. */
BOTH_ENGINES uint32_t tuning_index(const struct tuner_shape *shape, int32_t bin, bool *is_mirrored)
{
    int32_t size = TUNER_POINTS * (int32_t)shape->decimation;
    bin += shape->is_complex ? size / 2 : 0;
    bin += bin < 0 ? size : bin >= size ? -size : 0;
    *is_mirrored = !shape->is_complex && bin > size / 2;
    return (uint32_t)(*is_mirrored ? size - bin : bin);
}

/* Returns a point of the small FFT's input. It is conjugated, so that a forward FFT serves. */
BOTH_ENGINES struct tuned_value tuning_fold(const struct tuner_shape *shape,
                                            const struct mixer *mixer, const float *spectrum,
                                            uint32_t point)
{
    struct tuned_value sum = {0, 0};
    for (; point < TUNER_BINS; point += TUNER_POINTS) {
        bool is_mirrored;
        const float *x = spectrum + 2 * (size_t)tuning_index(
                                            shape, mixer->first_bin + (int32_t)point, &is_mirrored);
        sum.re += mixer->response[point] * x[0];
        sum.im += mixer->response[point] * (is_mirrored ? x[1] : -x[1]);
    }
    return sum;
}

/* By how much the points of the small FFT's output must be turned, in turns times 2^64. */
struct rotation {
    uint64_t phase, step;
};

BOTH_ENGINES struct rotation tuning_rotation(const struct mixer *mixer, int64_t frame)
{
    const struct rotation rotation = {
        (uint64_t)((mixer->phase + mixer->step * (uint64_t)frame * TUNER_HOP) >> 64),
        (uint64_t)(mixer->step >> 64) -
            (uint64_t)mixer->first_bin * (UINT64_MAX / TUNER_POINTS + 1)};
    return rotation;
}

/* Returns the tuned sample, from a point of that output and the cosine and sine of its turn. */
BOTH_ENGINES struct tuned_value tuning_mix(float sign, struct tuned_value x,
                                           struct tuned_value turn)
{
    const struct tuned_value value = {x.re * turn.re - x.im * turn.im,
                                      -sign * (x.re * turn.im + x.im * turn.re)};
    return value;
}

/* `lacks` says for each point of a frame whether any of its D input samples is missing. */
BOTH_ENGINES bool tuning_is_missing(const uint8_t *lacks, uint32_t point)
{
    uint8_t any = 0;
    for (uint32_t at = point - TUNER_REACH; at < point + TUNER_REACH; at++)
        any |= lacks[at];
    return any;
}

/* Returns where a point of a frame goes in the tuner's ring, counted in samples. */
BOTH_ENGINES size_t tuning_place(const struct tuner_shape *shape, uint32_t signal, int64_t frame,
                                 uint32_t point)
{
    return signal * shape->ring_samples +
           (((uint64_t)frame * TUNER_HOP + point) & (shape->ring_samples - 1));
}

static inline size_t tuner_ring_bytes(const struct tuner_shape *shape)
{
    return sizeof(struct tuned_value) * shape->n_signals * shape->ring_samples;
}
