/* verify_iq.h: checks the product `iq` of a timed run, by a few samples of the first and the last
 * signal. */
#pragma once

#include "output/queue.h"
#include "tools/bench/sent_samples.h"

enum {
    CHECKED_SAMPLES = 64
};

struct iq_excerpt {
    int64_t first;
    size_t count;
    double complex numbers[2][CHECKED_SAMPLES];
};

/* Copies the chunk's last samples. Returns false, and leaves the excerpt alone, if one is missing.
 */
bool iq_excerpt_take(struct iq_excerpt *excerpt, const struct chunk *chunk);
/* Returns the largest error that rounding and clipping do not explain, relative to the samples'
 * RMS. */
double iq_excerpt_error(const struct iq_excerpt *excerpt, const struct traffic *traffic,
                        const struct row_desc *row_desc);
