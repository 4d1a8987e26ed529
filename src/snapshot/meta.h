/* meta.h: a snapshot's SigMF metadata. `pattern` is that of the data files' names. */
#pragma once

#include "output/sidecar.h"
#include "snapshot/dump.h"

struct sidecar_path meta_path(const char *data_path);
/* A new object. */
json_t *meta_describe(const struct dump *dump, const struct output_file *data, const char *pattern);
/* As sidecar_matches. */
bool meta_matches(const char *data_path, const char *pattern);
