/* pattern.h: an output's path as a pattern, whose fields a file's time and signal fill in. */
#pragma once

#include "config/config.h"

#include <limits.h>

int pattern_expand(const char *pattern, int64_t time_ns, uint64_t signal, char name[PATH_MAX],
                   struct error *err);
/* Inserts `number` before the suffix: "out.npy" for 0, "out.1.npy" for 1. */
void pattern_number(const char *name, unsigned number, char path[PATH_MAX]);
/* Builds a glob that matches every name that `pattern` can produce, and possibly others. */
void pattern_glob(const char *pattern, char glob[PATH_MAX]);
/* Returns how many characters come before the pattern's first field. */
size_t pattern_fixed_length(const char *pattern);
/* Gives the deepest folder of `pattern` that has no field. */
void pattern_fixed_folder(const char *pattern, char folder[PATH_MAX]);
/* Whether the pattern has a field that a file's time fills in. */
bool pattern_has_time(const char *pattern);
