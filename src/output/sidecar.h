/* sidecar.h: PATH.json, which says what the file beside it holds. */
#pragma once

#include "output/output.h"

/* Replaces it atomically. `counters` are those of the whole run so far. */
int sidecar_write(const struct output_file *file, const struct output_ops *ops,
                  const struct counters *counters, bool is_closed, struct error *err);
void sidecar_remove(const char *data_path);
