#include "base/product.h"

const struct product_info products[PRODUCTS] = {
    [PRODUCT_COMPLEX] = {"complex", .is_complex = true, .per_frame = true, .planes = 1},
    [PRODUCT_POWER] = {"power", .planes = 1},
    [PRODUCT_MAX] = {"max", .planes = 1},
    [PRODUCT_MIN] = {"min", .planes = 1},
    [PRODUCT_KURTOSIS] = {"kurtosis", .planes = 1},
    [PRODUCT_OCCUPANCY] = {"occupancy", .planes = 1},
    [PRODUCT_CROSS] = {"cross", .is_complex = true, .planes = 1},
    [PRODUCT_STOKES] = {"stokes", .planes = 4},
    [PRODUCT_IQ] = {"iq", .per_frame = true, .planes = 1},
};

bool products_are_per_frame(unsigned set)
{
    for (int product = 0; product < PRODUCTS; product++)
        if ((set & PRODUCT_BIT(product)) && products[product].per_frame)
            return true;
    return false;
}

size_t product_planes(enum product product, size_t n_signals)
{
    bool of_pairs = PRODUCT_BIT(product) & PAIR_PRODUCTS;
    return products[product].planes * (of_pairs ? n_signals * (n_signals - 1) / 2 : n_signals);
}
