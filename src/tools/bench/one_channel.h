/* one_channel.h: one channel of a row, as the row of an input that has only that channel. The
 * verifier can check that as it does any other. */
#pragma once

#include "output/row_desc.h"

/* `channel` counts the row's. The caller frees `out`, and drops the description that this returns.
 */
const struct row_desc *one_channel_take(const struct row_desc *row_desc, const uint8_t *row,
                                        unsigned channel, uint8_t **out);
