/* telescope.h: what PSRDADA and GUPPI RAW have in common: a header of named values, and a band that
 * may be split into channels. */
#pragma once

#include "capture/recording/recording.h"

#include <jansson.h>

struct telescope_header {
    const char *name; /* of the file */
    json_t *values;   /* strings, by their keys */
    struct error *err;
    bool has_failed; /* `err` says how */
};

/* Records a value, less its blanks and quotes. The first of a key holds. */
void telescope_add(struct telescope_header *header, const char *key, size_t key_bytes,
                   const char *value, size_t value_bytes);
/* Returns "" if there is no such key. */
const char *telescope_text(const struct telescope_header *header, const char *key);
/* These two return `otherwise` if there is no such key, and fail if that is NaN or negative. */
long double telescope_number(struct telescope_header *header, const char *key,
                             long double otherwise);
int64_t telescope_count(struct telescope_header *header, const char *key, int64_t otherwise,
                        int64_t least, int64_t most);
/* Records the first failure. The text follows "the header of NAME". Returns -1. */
__attribute__((format(printf, 2, 3))) int telescope_fail(struct telescope_header *header,
                                                         const char *format, ...);

struct telescope_band {
    long double centre_hz, width_hz; /* of the whole band; the width is 0 if it is not known */
    long double sample_s;
    uint32_t n_channels;
};

/* Completes the context, which has its format and perhaps its channels' order, and the piece's
 * frequency. */
void telescope_describe(struct telescope_band band, struct context *context, struct piece *piece);
/* Returns the instant of a Modified Julian Date, given in days and seconds. */
struct instant telescope_instant(long double days, long double seconds);
