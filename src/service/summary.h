/* summary.h: what a run tells the person who started it. */
#pragma once

#include "pipeline/pipeline.h"

/* One line on the run so far, and on its last `seconds`. */
void summary_progress(char *text, size_t size, const struct counters *total,
                      const struct counters *recent, double seconds);
/* After pipeline_join. */
void summary_print(struct pipeline *pipeline, double seconds);
