/* manifest.h: PATH.slice, which says of each output of a slice whether it is finished, where in the
 * run it began and ended, and which files it made. Main thread. */
#pragma once

#include "output/sidecar.h"
#include "pipeline/pipeline.h"

struct sidecar_path manifest_path(const char *output_path);
/* Both do nothing without --slice. The first clears away what an unfinished try at the same slice
 * left, or with --force any other. */
int manifests_begin(const struct pipeline *pipeline, struct error *err);
int manifests_finish(struct pipeline *pipeline, struct error *err);
