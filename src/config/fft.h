/* fft.h: the settings of an `fft` group. Compiled as C and as CUDA. */
#pragma once

#include "base/grid.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct number_list {
    long double *items;
    size_t count;
};

enum window_kind {
    WINDOW_RECT,
    WINDOW_HANN,
    WINDOW_HAMMING,
    WINDOW_BLACKMANHARRIS,
    WINDOW_FLATTOP,
    /* These have a parameter. */
    WINDOW_KAISER,
    WINDOW_CHEBWIN,
    WINDOW_TUKEY,
};

struct window_config {
    int kind;
    long double parameter;
};

enum scaling {
    SCALING_SPECTRUM,
    SCALING_DENSITY,
};

struct calibration {
    bool from_context;
    struct number_list db;
};

enum alignment {
    ALIGN_FIRST,
    ALIGN_COUNTER,
};

enum detrend {
    DETREND_NONE,
    DETREND_CONSTANT,
};

struct fft_config {
    int64_t size, taps;
    int64_t length; /* 0: `size` */
    struct window_config window;
    int scaling, align, detrend;
    int64_t offset;
    long double overlap;
    int64_t hop; /* 0: from overlap */
    struct calibration calibration;
    long double max_missing;
    int64_t record_samples; /* the input's */
    bool skips_fft;         /* its output has only `iq` */
    bool is_bare;           /* and writes that without rows, so a frame is one sample */
};

/* Samples in a frame. */
int64_t config_frame_samples(const struct fft_config *fft);
int64_t config_hop(const struct fft_config *fft);
/* Where the frames begin, from the start of a record if there are records. */
struct grid config_grid(const struct fft_config *fft);
/* Whether both give the same spectrum of the same frame, and step alike from frame to frame. */
bool config_spectra_equal(const struct fft_config *a, const struct fft_config *b);

/* Whether it has no prime factor above 7, as both FFT libraries prefer. */
static inline bool fft_size_is_fast(uint32_t size)
{
    for (uint32_t factor = 2; factor <= 7; factor++)
        while (size % factor == 0)
            size /= factor;
    return size == 1;
}
