/* quantiser.h: turns rows of power into bytes, with an offset and a scale for each channel that
 * hold for a whole file: power = offset + scale * byte. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct quantiser {
    size_t channels;
    float *offsets, *scales; /* NULL until it is fitted */
    uint64_t clipped;
};

/* To the first rows. Each value is the mean of so many `terms`, which sets the least noise. */
void quantiser_fit(struct quantiser *quantiser, const float *rows, size_t n_rows, size_t channels,
                   double terms);
/* In place: the bytes replace the start of `rows`. Returns how many were clipped. */
uint64_t quantiser_apply(struct quantiser *quantiser, float *rows, size_t n_rows);
void quantiser_describe(const struct quantiser *quantiser, json_t *sidecar);
void quantiser_free(struct quantiser *quantiser);
