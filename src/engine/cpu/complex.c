/* complex: each frame's spectrum as it is. */
#include "engine/cpu/products.h"

static void
complex_take(const struct reduction *work, uint32_t frame, uint32_t signal, const float *spectrum,
             double *sums) // NOLINT(readability-non-const-parameter): fixed by the table
{
    size_t floats = 2 * (size_t)work->bins;
    if (work->values)
        memcpy(reduction_row(work, frame) + signal * floats, spectrum, floats * sizeof(float));
}

const struct cpu_product cpu_complex = {.take = complex_take};
