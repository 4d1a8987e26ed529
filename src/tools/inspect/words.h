/* words.h: guesses how the numbers in a payload are encoded. The right encoding is the one in which
 * they take the fewest bits to describe, as Gaussian noise beside what can be predicted. */
#pragma once

#include "base/format.h"
#include "tools/inspect/predictor.h"

#include <stdint.h>

enum {
    MAX_LANES = 16,
    MAX_WORD_GUESSES = 12,
};

/* Packets or payloads of one size. */
struct payloads {
    const uint8_t *const *items;
    size_t count, bytes;
};

struct word_guess {
    struct format format; /* real */
    size_t begin, end;    /* the bytes that were judged; a word begins at `begin` */
    double cost;          /* bits to describe one bit: 1 for random bytes */
};

/* Judges the bytes from `begin` to `end`, in `format` if that has a width. With `is_aligned`, a
 * word is known to begin at `begin`. Returns the number of guesses that come near the best, which
 * is first. */
size_t words_guess(struct payloads payloads, size_t begin, size_t end, bool is_aligned,
                   struct format format, struct word_guess guesses[MAX_WORD_GUESSES]);
/* Returns the bytes after which words begin on a byte again. */
size_t words_period(struct format format);
/* Returns how far apart numbers are taken to be of one kind, such as the I of one signal. */
size_t words_lanes(struct format format);
/* Returns the number that begins `index` words after byte `begin`. */
double words_read(struct format format, const uint8_t *payload, size_t begin, int64_t index);
/* Fits a predictor to each lane, and returns the bits that a number then takes. */
double words_fit(struct payloads payloads, const struct word_guess *guess,
                 struct predictor predictors[MAX_LANES]);
