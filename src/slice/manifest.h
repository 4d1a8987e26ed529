/* manifest.h: the manifest, PATH.slice, that is written beside each output of a slice. A slice is
 * the part of a recording that one `--slice K/N` run processes. The manifest says whether the slice
 * finished, where in the whole run it began and ended, and which files it wrote. Main thread
 * only. */
#pragma once

#include "output/sidecar.h"
#include "pipeline/pipeline.h"

struct sidecar_path manifest_path(const char *output_path);
/* These write the manifests, first as unfinished and then as finished, and do nothing without
 * --slice. manifests_begin removes the files of an unfinished attempt at the same slice or, with
 * --force, of any earlier slice at that path. */
int manifests_begin(const struct pipeline *pipeline, struct error *err);
int manifests_finish(struct pipeline *pipeline, struct error *err);
