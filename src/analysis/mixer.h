/* mixer.h: the filter and the oscillator of each tuned signal. */
#pragma once

#include "analysis/tuning_plan.h"

/* Returns a mixer for each tuned signal, which the caller frees. */
struct mixer *mixers_make(const struct tuning_plan *plan, const struct output_config *output);
