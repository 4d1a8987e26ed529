/* summary.h: the progress line, and the summary that is printed when a run ends. */
#pragma once

#include "pipeline/pipeline.h"

/* Formats one line: the rates and the loss over the last `seconds`, and the total of dropped
 * packets. */
void summary_progress(char *text, size_t size, const struct counters *total,
                      const struct counters *recent, double seconds);
/* Prints the final summary. Call after pipeline_join. */
void summary_print(struct pipeline *pipeline, double seconds);
