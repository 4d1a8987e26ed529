/* gaps.h: the gaps in each substream. A gap is a range of samples that the sequencer has declared
 * missing. A zeroed struct is an empty set. */
#pragma once

#include "pipeline/plan.h"

struct gaps {
    struct ranges substreams[MAX_SUBSTREAMS];
};

/* Adds a gap, in ascending order for each substream. A sample group (see struct plan) that lacks
 * any bit counts as wholly missing. */
void gaps_add(struct gaps *gaps, const struct plan *plan, unsigned substream, struct range bits);
/* Whether any substream has a gap within `samples`. */
bool gaps_overlap(const struct gaps *gaps, const struct plan *plan, struct range samples);
void gaps_drop_below(struct gaps *gaps, const struct plan *plan, int64_t sample);
/* Removes all gaps and frees their memory. */
void gaps_clear(struct gaps *gaps);
