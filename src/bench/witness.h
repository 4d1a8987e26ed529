/* witness.h: checks a timed run's spectra. It keeps a late row, and afterwards works that row out
 * again in float64: a few bins by direct sums, and the total of all bins by Parseval's theorem. */
#pragma once

#include "bench/traffic.h"
#include "output/series.h"

/* Starts zeroed, but for the traffic. */
struct witness {
    const struct traffic *traffic;
    const struct series *series;
    uint8_t *row;
    int64_t taken_ns;
    atomic_bool has_left; /* set before the run stops, whose unfinished last row would pass for a
                             lossy one */
};

/* As struct spy's `see`. */
void witness_see(void *user, const struct series *series, const uint8_t *rows, size_t n_rows);
/* After the run. Gives the largest relative error, and fails if it is beyond what is promised. */
int witness_judge(const struct witness *witness, double *error, struct error *err);
void witness_free(struct witness *witness);
