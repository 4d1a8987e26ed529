/* tune.h: what follows from a `tune` group. */
#pragma once

#include "config/config.h"

/* The share of the tuned rate in which the filter is flat. */
#define TUNE_FLAT_SHARE 0.8L

/* Checks the group as far as the config shows the input. */
int tune_check(const struct config *config, const struct output_config *output, struct error *err);
/* Returns the decimation for input at this rate, or -1. */
int tune_decimation(const struct config *config, const struct output_config *output,
                    long double rate_hz, struct error *err);

/* What one signal's samples cover. */
struct sampled_band {
    long double frequency_hz, rate_hz;
    bool is_complex, is_inverted;
};

/* Returns the frequency in the samples at which a true one lies. */
long double tune_baseband_hz(struct sampled_band band, long double hz);
bool tune_is_inside(struct sampled_band band, long double hz);
/* Sets the error that one of the output's frequencies lies outside the band. Returns -1. */
int tune_refuse_outside(const struct config *config, const struct output_config *output,
                        struct sampled_band band, long double hz, struct error *err);
