#include "tools/inspect/predictor.h"

#include <math.h>
#include <string.h>

/* The stretch is tapered, or its ends would spread a strong tone over the weak noise. */
void predictor_add(struct predictor *predictor, double complex *samples, size_t count)
{
    for (size_t n = 0; n < count; n++) {
        double x = (2 * (double)n + 1) / (double)count - 1, taper = (1 - x * x) * (1 - x * x);
        predictor->energy +=
            creal(samples[n]) * creal(samples[n]) + cimag(samples[n]) * cimag(samples[n]);
        samples[n] *= taper;
    }
    predictor->count += (double)count;
    for (size_t lag = 0; lag <= predictor->order; lag++) {
        double real = 0, imaginary = 0;
        for (size_t n = lag; n < count; n++) {
            double complex now = samples[n], before = samples[n - lag];
            real += creal(now) * creal(before) + cimag(now) * cimag(before);
            imaginary += cimag(now) * creal(before) - creal(now) * cimag(before);
        }
        predictor->correlation[lag] += real + imaginary * I;
    }
}

/* The Levinson-Durbin recursion. */
double predictor_solve(struct predictor *predictor)
{
    double complex *filter = predictor->coefficients, last[MAX_ORDER + 1];
    double error = creal(predictor->correlation[0]) * (1 + 1e-12);
    filter[0] = 1;
    for (unsigned order = 1; order <= predictor->order && error > 0; order++) {
        double complex sum = 0;
        for (unsigned i = 0; i < order; i++)
            sum += filter[i] * predictor->correlation[order - i];
        double complex reflection = -sum / error;
        memcpy(last, filter, sizeof(last));
        for (unsigned i = 1; i <= order; i++)
            filter[i] += reflection * conj(last[order - i]);
        error *= 1 - creal(reflection * conj(reflection));
    }
    return error > 0
               ? error / creal(predictor->correlation[0]) * predictor->energy / predictor->count
               : 0;
}
