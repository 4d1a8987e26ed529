/* samples.h: proposes the keys that describe a flow's samples. */
#pragma once

#include "tools/inspect/edges.h"
#include "tools/inspect/proposal.h"

/* `payloads` are of one signal id, and `guesses` are from edges_guess. `step` is the counter's, or
 * 0. */
void samples_propose(struct proposal *proposal, struct payloads payloads,
                     const struct edge_guess guesses[2], int64_t step);
