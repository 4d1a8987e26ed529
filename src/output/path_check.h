/* path_check.h: where an output may write. */
#pragma once

#include "output/pattern.h"

/* Checks that the output could create its first file on this host now. */
int path_check(const struct config *config, const struct output_config *output, struct error *err);
/* Fails, pointing to --force, if a file or its sidecar's name is taken. */
int path_require_free(const char *path, struct error *err);
/* Whether --force applies to the output. */
bool path_may_overwrite(const struct config *config, const struct output_config *output);
bool path_is_source(const struct config *config, const char *path);
/* Gives the path of an output that is started over the socket as `name`. Fails if it is of a kind
 * that may not be, or if it would lie outside control.output_dir. */
int path_confine(const struct config *config, const char *name, char path[PATH_MAX],
                 struct error *err);
/* Fails if `pattern`, which begins with `folder`, leads out of it for this time and signal. */
int path_require_inside(const char *folder, const char *pattern, int64_t time_ns, uint64_t signal,
                        struct error *err);
