/* examine.h: passes a flow through the sequencer, as `run` would, and says what came of it. */
#pragma once

#include "tools/inspect/proposal.h"

#include <jansson.h>

/* Adds what it finds to `flow`. The proposal must have a config. */
void examine_flow(const struct proposal *proposal, const struct source *source,
                  struct flow_group flow_group, json_t *flow);
