/* text.h: string helpers. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* A short string returned by value, so that it can be formatted inside an argument list. */
struct label {
    char text[48];
};

/* Appends to the string in `buffer`, truncating what does not fit. */
void text_append(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
bool text_starts_with(const char *text, const char *prefix);
/* Ignores letter case. */
bool text_ends_with(const char *text, const char *suffix);
/* Replaces control characters with '?', so that a name from a file or a packet cannot inject
 * terminal escapes or extra log lines. */
void text_sanitize(char *text);
/* Prints `heading`, padded to `width`, then the sanitized text and a newline. */
void text_print_line(FILE *out, int width, const char *heading, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Returns the edit distance between two words, ignoring case. Swapping two adjacent letters counts
 * as one edit. */
unsigned text_distance(const char *a, const char *b);
/* Strips blanks and one pair of quotes, in place. */
char *text_trim(char *text);
