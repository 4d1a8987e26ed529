/* installed.h: finds the files and modules that come with the program, wherever it has been moved.
 */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>

/* Looks for `name` beside the program, as in a build, and then in `folder`, which is relative to
 * the program's. */
bool installed_find(const char *folder, const char *name, char path[PATH_MAX]);

/* Returns a module's `symbol`, a struct whose first member is its unsigned version, or NULL. The
 * module is never unloaded, since CUDA and radios' drivers leave threads and exit handlers. */
const void *installed_load(const char *path, const char *symbol, unsigned version,
                           struct error *err);
