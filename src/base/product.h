/* product.h: what a row can hold. Each engine has a table of the same length for the arithmetic. */
#pragma once

#include <stdbool.h>

enum product {
    PRODUCT_COMPLEX,
    PRODUCT_POWER,
    PRODUCTS
};

struct product_info {
    const char *name;
    bool is_complex; /* complex64 values rather than float32 */
    bool per_frame;  /* a row for each frame, so it cannot be averaged */
};

extern const struct product_info products[PRODUCTS];

/* A set of products is a mask of these bits. */
#define PRODUCT_BIT(product) (1U << (product))

bool products_are_per_frame(unsigned set);
