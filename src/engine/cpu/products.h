/* products.h: the CPU engine's arithmetic for each product. A product is one file and one line. */
#pragma once

#include "base/product.h"
#include "engine/reduction.h"

struct cpu_product {
    /* Doubles that it keeps for each signal and bin. They start as 0. */
    unsigned sums;
    /* Takes in one signal's spectrum, as pairs of floats. `sums` is that of all signals. */
    void (*take)(const struct reduction *work, uint32_t frame, uint32_t signal,
                 const float *spectrum, double *sums);
    /* These two are called only where `sums` is not 0. */
    void (*merge)(const struct reduction *work, const double *from, double *into);
    void (*finish)(const struct reduction *work, uint32_t row, const double *sums);
};

extern const struct cpu_product cpu_complex, cpu_power;

static inline const struct cpu_product *cpu_product_for(enum product product)
{
    static const struct cpu_product *const table[PRODUCTS] = {
        [PRODUCT_COMPLEX] = &cpu_complex,
        [PRODUCT_POWER] = &cpu_power,
    };
    return table[product];
}
