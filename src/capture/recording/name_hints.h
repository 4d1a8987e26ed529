/* name_hints.h: what a recording's file name says about it. */
#pragma once

#include "config/config.h"

/* The rate and the frequency are each 0 if the name gives none, and NaN if it is ambiguous. */
struct name_hints {
    long double rate_hz, frequency_hz;
    struct instant start;
    const char *format; /* or NULL */
};

/* Returns whether the name is one that a known recorder makes, and then fills in `hints`. */
bool name_match_recorder(const char *name, struct name_hints *hints);
/* Reads the numbers in a name that a person chose. `rate_hz` is the true rate, or 0 if that is not
 * known yet. */
struct name_hints name_read_words(const char *name, long double rate_hz);
