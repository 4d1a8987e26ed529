#include "base/product.h"

const struct product_info products[PRODUCTS] = {
    [PRODUCT_COMPLEX] = {"complex", .is_complex = true, .per_frame = true},
    [PRODUCT_POWER] = {"power"},
};

bool products_are_per_frame(unsigned set)
{
    for (int product = 0; product < PRODUCTS; product++)
        if ((set & PRODUCT_BIT(product)) && products[product].per_frame)
            return true;
    return false;
}
