/* row_desc.h: a row description gives the layout, frequency axis and scaling of one output's rows
 * in one segment. It is immutable and reference-counted. */
#pragma once

#include "base/counters.h"
#include "base/ranges.h"
#include "base/row.h"
#include "base/segment.h"
#include "config/config.h"

struct row_desc {
    const struct config *config;
    const struct output_config *output;
    /* It has only the output's signals, and their reference_db is the output's calibration. */
    struct segment segment;
    struct segment input; /* from which that is tuned, without signals */
    uint32_t decimation;  /* 1 if it is not tuned */
    struct row_layout layout;
    unsigned first_bin;    /* the FFT bin at which a row starts; 0 unless the output has a band */
    unsigned channel_bins; /* as in struct bin_axis */
    uint64_t average;      /* frames in a row */
    struct grid grid;
    double noise_bandwidth_hz;
    double power_scale;   /* from |X|^2 to P, before calibration */
    double complex_scale; /* from the numbers of `complex` to X, or of `iq` to full scale */
    const char *backend;
    atomic_int references;
    struct signal_info signals[]; /* of `segment` */
};

/* All the bins that an FFT of some size makes of a segment's signals. */
struct bin_axis {
    uint32_t bins;
    uint32_t channel_bins; /* in each channel; 0 unless the input is channelised */
    long double width_hz;
};

struct bin_axis row_desc_axis(const struct segment *segment, int64_t size);
/* The true frequency of the lowest of them. */
long double row_desc_lowest_hz(const struct segment *segment, int64_t size, unsigned signal);

/* The memory that a copy takes. */
size_t row_desc_bytes(const struct row_desc *row_desc);
/* Returns a reference-counted copy of `description`. */
const struct row_desc *row_desc_create(const struct row_desc *description);
/* Returns a new description of such rows in `segment`, whose number of signals may differ. */
const struct row_desc *row_desc_of_segment(const struct row_desc *row_desc,
                                           const struct segment *segment);
const struct row_desc *row_desc_ref(const struct row_desc *row_desc);
/* Accepts NULL. */
void row_desc_unref(const struct row_desc *row_desc);

double row_desc_bin_width_hz(const struct row_desc *row_desc);
/* The centre of a row's first bin. */
double row_desc_first_frequency_hz(const struct row_desc *row_desc, unsigned signal);
/* Returns the row's bins that lie in one of its channels. */
struct range row_desc_channel_bins(const struct row_desc *row_desc, unsigned channel);
double row_desc_calibration_db(const struct row_desc *row_desc, unsigned signal);
double row_desc_row_seconds(const struct row_desc *row_desc);
/* Samples from the first row's start to the next. Only within records can later rows differ. */
int64_t row_desc_step(const struct row_desc *row_desc);
/* Returns how many independent frames this many successive ones are worth, if they overlap. */
double row_desc_independent_frames(const struct row_desc *row_desc, double frames);
/* Returns the power in a band whose bins of `power` add up to `sum`. */
double row_desc_band_power(const struct row_desc *row_desc, double sum);
/* The unit of `power`. */
const char *row_desc_unit(const struct row_desc *row_desc);
