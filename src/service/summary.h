/* summary.h: what a run tells the person who started it. */
#pragma once

#include "pipeline/pipeline.h"

/* One line on the last `seconds`, between two readings. */
void summary_progress(char *text, size_t size, const struct figures *now,
                      const struct figures *before, double seconds);
/* After pipeline_join. */
void summary_print(struct pipeline *pipeline, double seconds);
/* Fails, saying why, if not one frame was whole. */
int summary_require_frames(struct pipeline *pipeline, struct error *err);
