/* fft.h: the settings of an `fft` group. Compiled as C and as CUDA. */
#pragma once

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
    int window, scaling, align, detrend;
    int64_t offset;
    long double overlap;
    int64_t hop; /* 0: from overlap */
    struct calibration calibration;
    long double max_missing;
};

/* Samples in a frame. */
int64_t config_frame_samples(const struct fft_config *fft);
int64_t config_hop(const struct fft_config *fft);
/* Whether both give the same spectrum of the same frame, and step alike from frame to frame. */
bool config_spectra_equal(const struct fft_config *a, const struct fft_config *b);
