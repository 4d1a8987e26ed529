/* gaps.h: the samples of the timeline that each lane lacks. Starts zeroed. */
#pragma once

#include "pipeline/plan.h"

struct gaps {
    struct ranges substreams[MAX_SUBSTREAMS];
};

/* In ascending order for each lane. A group of samples that lacks any bit is missing. */
void gaps_add(struct gaps *gaps, const struct plan *plan, unsigned substream, struct range bits);
/* Whether any lane lacks one of these samples. */
bool gaps_touch(const struct gaps *gaps, const struct plan *plan, struct range samples);
void gaps_drop_below(struct gaps *gaps, const struct plan *plan, int64_t sample);
/* Frees its memory too. */
void gaps_clear(struct gaps *gaps);
