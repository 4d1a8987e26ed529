/* fil_header.h: the header of a SIGPROC filterbank. */
#pragma once

#include "output/output.h"

int fil_header_check(const struct config *config, const struct fil_config *fil, struct error *err);
/* Writes the header. `top_hz` is the centre of the first channel, which has the highest
 * frequency. */
int fil_header_write(struct output_file *file, size_t channels, double top_hz, struct error *err);

/* Returns `nifs`. */
static inline unsigned fil_header_planes(const struct row_layout *layout)
{
    return layout->products & PRODUCT_BIT(PRODUCT_STOKES) ? 4 : 1;
}
