/* meta.h: a snapshot's SigMF metadata. */
#pragma once

#include "output/sigmf_meta.h"
#include "snapshot/dump.h"

/* Returns a new JSON object. `pattern` is the name pattern of the data files. */
json_t *meta_describe(const struct dump *dump, const struct output_file *data, const char *pattern);
