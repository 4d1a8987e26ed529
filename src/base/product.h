/* product.h: the products, which are the kinds of spectrum that a row can hold. Their arithmetic is
 * in engine/statistics.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum product {
    PRODUCT_COMPLEX,
    PRODUCT_POWER,
    PRODUCT_MAX,
    PRODUCT_MIN,
    PRODUCT_KURTOSIS,
    PRODUCT_OCCUPANCY,
    PRODUCT_CROSS,
    PRODUCT_STOKES,
    PRODUCT_IQ, /* no spectrum, but the samples themselves */
    PRODUCTS
};

struct product_info {
    const char *name;
    bool is_complex; /* complex64 values rather than float32 */
    bool per_frame;  /* a row for each frame, so it cannot be averaged */
    unsigned planes; /* spectra per signal, or per pair of signals */
};

extern const struct product_info products[PRODUCTS];

/* A set of products is a mask of these bits. */
#define PRODUCT_BIT(product) (1U << (product))
/* The products that are computed from pairs of signals. */
#define PAIR_PRODUCTS (PRODUCT_BIT(PRODUCT_CROSS) | PRODUCT_BIT(PRODUCT_STOKES))

bool products_are_per_frame(unsigned set);
/* Returns how many spectra of this product one row holds. */
size_t product_planes(enum product product, size_t n_signals);
