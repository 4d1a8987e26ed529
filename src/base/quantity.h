/* quantity.h: numbers with units, as people write them: 1950000000, 1.95e9, 1950M, 1.95 GHz. */
#pragma once

#include "base/text.h"

enum dimension {
    DIMENSION_NONE,
    DIMENSION_HZ,
    DIMENSION_SECONDS,
    DIMENSION_BYTES,
    DIMENSION_DB,
};

/* The value is a long double because that holds every 64-bit integer exactly, and a decimal sample
 * rate precisely enough to time years of samples. */
int quantity_parse(const char *text, enum dimension dimension, long double *value,
                   struct error *err);

/* Formats a value like "1.95 GHz", with at most `digits` significant digits. */
struct label quantity_label(double value, const char *unit, int digits);
/* Formats a size like "512 MiB". */
struct label quantity_label_bytes(double bytes);
