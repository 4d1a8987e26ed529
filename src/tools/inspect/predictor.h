/* predictor.h: linear prediction. Samples that are read in the right way are the ones that their
 * predecessors tell most about. */
#pragma once

#include <complex.h>
#include <stddef.h>

enum {
    MAX_ORDER = 96
};

/* Zeroed but for its order, it has seen nothing. */
struct predictor {
    unsigned order;
    double complex correlation[MAX_ORDER + 1];
    double energy, count;                       /* of the samples as they were */
    double complex coefficients[MAX_ORDER + 1]; /* of the error filter, once it is solved */
};

/* Adds a stretch of consecutive samples, and overwrites them. */
void predictor_add(struct predictor *predictor, double complex *samples, size_t count);
/* Returns the mean square of what cannot be predicted. */
double predictor_solve(struct predictor *predictor);
