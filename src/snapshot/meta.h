/* meta.h: a snapshot's SigMF metadata. `pattern` is the name pattern of the data files. */
#pragma once

#include "output/sidecar.h"
#include "snapshot/dump.h"

struct sidecar_path meta_path(const char *data_path);
/* Returns the metadata as a new JSON object. */
json_t *meta_describe(const struct dump *dump, const struct output_file *data, const char *pattern);
/* Like sidecar_matches, but reads the .sigmf-meta file. */
bool meta_matches(const char *data_path, const char *pattern);
