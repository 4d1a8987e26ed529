/* text.h: string helpers. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* A short string returned by value, so that it can be formatted inside an argument list. */
struct label {
    char text[48];
};

/* Appends to the string in `buffer`, cutting what does not fit. */
void text_append(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
bool text_starts_with(const char *text, const char *prefix);
/* Ignores letter case. */
bool text_ends_with(const char *text, const char *suffix);
/* Replaces control characters, so that a name from a file or a packet can neither steer a terminal
 * nor forge a line. */
void text_sanitize(char *text);
/* Prints `heading`, padded to `width`, then the defused text and a newline. */
void text_print_line(FILE *out, int width, const char *heading, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Edits needed to turn one word into the other, ignoring case. A swap of neighbours is one. */
unsigned text_distance(const char *a, const char *b);
