/* diagnosis.h: why a run made no spectrum. */
#pragma once

#include "pipeline/pipeline.h"

/* Call after the run. Fails, naming the likeliest cause, if no frame was complete or an output's
 * band held no bin. */
int diagnosis_require_rows(struct pipeline *pipeline, struct error *err);
