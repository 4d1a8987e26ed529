/* peaks.h: a rough mean spectrum of the latest tuning, for the summary's strongest peaks. It looks
 * at only as many rows as cost next to nothing. The drain's alone until the run has ended. */
#pragma once

#include "output/row_desc.h"

enum {
    PEAK_SIGNALS = 4
};

struct peaks {
    const struct row_desc *row_desc;
    float *sums; /* [signal][bin], weighted by frames */
    double frames[PEAK_SIGNALS];
    double credit; /* values that it may look at */
};

struct peak {
    double frequency_hz, level_db;
};

void peaks_add(struct peaks *peaks, const struct row_desc *row_desc, const uint8_t *rows,
               size_t n_rows);
/* The strongest local maxima of one of the first PEAK_SIGNALS signals. Returns how many. */
unsigned peaks_find(const struct peaks *peaks, unsigned signal, struct peak *found, unsigned most);
void peaks_free(struct peaks *peaks);
