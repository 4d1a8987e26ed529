/* prescan.h: makes config text safe for libconfig 1.5.
 *
 * That version silently wraps integers beyond 32 bits, exits the process on some @include lines,
 * and ignores everything after an unclosed comment or string. So every number is turned into a
 * string before libconfig sees it, and the other cases are errors here. A byte-order mark and
 * trailing commas, which it refuses, are left out. Line numbers do not change.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Returns a string to free, or NULL with the offending line in `line`. */
char *prescan(const char *text, size_t length, unsigned *line, struct error *err);
