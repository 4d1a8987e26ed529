/* series.h: the rows of one output in one segment, described. Shared by count; never changes. */
#pragma once

#include "base/counters.h"
#include "base/row.h"
#include "base/segment.h"
#include "config/config.h"

struct series {
    const struct config *config;
    const struct output_config *output;
    struct segment segment;
    struct row_layout layout;
    unsigned first_bin; /* of the FFT's, where the output has a band */
    uint64_t average;   /* frames in a row */
    int64_t hop;
    double noise_bandwidth_hz;
    double power_scale; /* from |X|^2 to P, before calibration */
    const char *backend;
    atomic_int references;
};

/* The true frequency of an FFT's lowest bin. */
long double series_lowest_hz(const struct segment *segment, unsigned signal);

/* A shared copy of `description`. */
const struct series *series_create(const struct series *description);
const struct series *series_ref(const struct series *series);
/* Accepts NULL. */
void series_unref(const struct series *series);

double series_bin_width_hz(const struct series *series);
/* The centre of a row's first bin. */
double series_first_frequency_hz(const struct series *series, unsigned signal);
double series_calibration_db(const struct series *series, unsigned signal);
double series_row_seconds(const struct series *series);
/* Samples from one row's start to the next. */
int64_t series_step(const struct series *series);
/* The unit of `power`. */
const char *series_unit(const struct series *series);
