/* verify.h: checks a timed run's spectra. It keeps a late row, and afterwards works that row out
 * again in float64: a few bins by direct sums, and the total of all bins by Parseval's theorem. */
#pragma once

#include "output/row_desc.h"
#include "tools/bench/traffic.h"

/* Starts zeroed, but for the traffic. */
struct verifier {
    const struct traffic *traffic;
    const struct row_desc *row_desc;
    uint8_t *row;
    int64_t taken_ns;
    atomic_bool has_left; /* set before the run stops, whose unfinished last row would pass for a
                             lossy one */
};

/* As struct spy's `see`. */
void verifier_on_rows(void *user, const struct row_desc *row_desc, const uint8_t *rows,
                      size_t n_rows);
/* After the run. Gives the largest relative error, and fails if it is beyond what is promised. */
int verifier_check(const struct verifier *verifier, double *error, struct error *err);
void verifier_free(struct verifier *verifier);
