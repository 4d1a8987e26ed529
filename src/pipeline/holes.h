/* holes.h: the samples of the timeline that each lane lacks. Starts zeroed. */
#pragma once

#include "pipeline/plan.h"

struct holes {
    struct ranges lanes[MAX_LANES];
};

/* In ascending order for each lane. A group of samples that lacks any bit is missing. */
void holes_add(struct holes *holes, const struct plan *plan, unsigned lane, struct range bits);
/* Whether any lane lacks one of these samples. */
bool holes_touch(const struct holes *holes, const struct plan *plan, struct range samples);
void holes_drop_below(struct holes *holes, const struct plan *plan, int64_t sample);
/* Frees its memory too. */
void holes_clear(struct holes *holes);
