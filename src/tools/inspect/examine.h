/* examine.h: passes a flow through the sequencer, as `wirefft run` would, and reports its format,
 * signals, levels and loss. */
#pragma once

#include "tools/inspect/proposal.h"

#include <jansson.h>

/* Adds the results to the JSON object `flow`. The proposal must have a config. */
void examine_flow(const struct proposal *proposal, const struct source *source,
                  struct flow_group flow_group, json_t *flow);
