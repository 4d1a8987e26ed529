/* installed.h: finds the files that come with the program, wherever its tree has been moved. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Looks for `name` beside the program, as in a build, and then in `folder`, which is relative to
 * the program's. */
bool installed_find(const char *folder, const char *name, char path[PATH_MAX]);
