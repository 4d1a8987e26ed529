/* verify.h: checks the spectra of a timed run. A verifier copies a recent row of one output, and
 * afterwards recomputes it in float64: a few bins by direct DFT, and the total of all bins by
 * Parseval's theorem. */
#pragma once

#include "tools/bench/verify_iq.h"

/* The caller sets `traffic` and zeroes the rest. */
struct verifier {
    const struct traffic *traffic;
    const struct row_desc *row_desc;
    uint8_t *row; /* NULL if it has no spectra */
    struct iq_excerpt excerpt;
    bool is_on_gpu;    /* the rows never reach the host, and so go unchecked */
    int64_t copied_ns; /* monotonic time at which `row` was copied */
    /* Set before the run stops, so that its partial last row is not mistaken for a row with lost
     * packets. */
    atomic_bool is_stopping;
};

/* Copies a checkable row at most every 200 ms. Drain thread
 * only. */
void verifier_on_rows(struct verifier *verifier, const struct chunk *chunk);
/* Call after the run. Stores the largest relative error in `error`, and fails if it exceeds the
 * documented accuracy of 1e-5, or for tuned samples the filter's ripple. */
int verifier_check(const struct verifier *verifier, double *error, struct error *err);
void verifier_free(struct verifier *verifier);
