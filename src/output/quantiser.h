/* quantiser.h: turns rows of power into bytes, with an offset and a scale for each channel that
 * hold for a whole file: power = offset + scale * byte. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct quantiser {
    size_t channels;
    float *offsets, *scales; /* NULL until quantiser_fit */
    uint64_t clipped;
};

/* Fits the offsets and scales to a file's first rows. Each value is a mean of `terms` powers, so
 * its standard deviation is taken to be at least mean / sqrt(terms). */
void quantiser_fit(struct quantiser *quantiser, const float *rows, size_t n_rows, size_t channels,
                   double terms);
/* Quantises in place: the bytes overwrite the start of `rows`. Returns the number of values
 * clipped. */
uint64_t quantiser_apply(struct quantiser *quantiser, float *rows, size_t n_rows);
void quantiser_describe(const struct quantiser *quantiser, json_t *sidecar);
void quantiser_free(struct quantiser *quantiser);
