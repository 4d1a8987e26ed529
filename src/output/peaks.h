/* peaks.h: a rough mean spectrum of the latest tuning, from which the summary lists the strongest
 * peaks. It reads only enough rows to keep its cost negligible. Drain thread only, until the run
 * has ended. */
#pragma once

#include "output/row_desc.h"

enum {
    PEAK_SIGNALS = 4
};

struct peaks {
    const struct row_desc *row_desc;
    float *sums;    /* [signal][bin], weighted by frames */
    float *scratch; /* a row of one signal, after the sums */
    double frames[PEAK_SIGNALS], rows[PEAK_SIGNALS];
    double budget; /* how many more bin values may be read */
};

struct peak {
    double frequency_hz, level_db;
};

void peaks_add(struct peaks *peaks, const struct row_desc *row_desc, const uint8_t *rows,
               size_t n_rows);
/* Writes the strongest peaks that stand out of the noise to `found`, strongest first, and returns
 * how many. `signal` must be below PEAK_SIGNALS. */
unsigned peaks_find(const struct peaks *peaks, unsigned signal, struct peak *found,
                    unsigned max_peaks);
void peaks_free(struct peaks *peaks);
