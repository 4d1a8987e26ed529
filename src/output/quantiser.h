/* quantiser.h: turns rows of power into bytes, with an offset and a scale for each channel:
 * power = offset + scale * byte. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct quantiser {
    size_t channels;
    float *offsets, *scales; /* NULL until quantiser_fit */
    uint64_t clipped_rows;   /* the latest rows in a row in which most values were clipped */
};

/* Fits the offsets and scales to these rows. Each value is a mean of `terms` powers, so
 * its standard deviation is taken to be at least mean / sqrt(terms). */
void quantiser_fit(struct quantiser *quantiser, const float *rows, size_t n_rows, size_t channels,
                   double terms);
/* `bytes` may be `row` itself, or lie before it. Returns the number of values clipped. */
size_t quantiser_apply(struct quantiser *quantiser, const float *row, uint8_t *bytes);
void quantiser_describe(const struct quantiser *quantiser, json_t *sidecar);
/* Leaves the quantiser zeroed. */
void quantiser_free(struct quantiser *quantiser);
