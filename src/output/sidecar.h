/* sidecar.h: PATH.json, which says what the file beside it holds. */
#pragma once

#include "output/output.h"

struct sidecar_path {
    char text[PATH_MAX + 16];
};

struct sidecar_path sidecar_path(const char *data_path);
/* Replaces it atomically. `counters` are those of the whole run so far. */
int sidecar_write(const struct output_file *file, const struct output_ops *ops,
                  const struct counters *counters, bool is_closed, struct error *err);
void sidecar_remove(const char *data_path);
/* Whether the sidecar says that this very file was written by the output with this path. */
bool sidecar_claims(const char *data_path, const char *output_path);
