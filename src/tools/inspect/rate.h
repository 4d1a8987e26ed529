/* rate.h: estimates a sample rate that the packets do not state. */
#pragma once

#include "tools/inspect/proposal.h"

/* Proposes the rate by the packets' timestamps if possible, or else by their arrival. */
void rate_propose(struct proposal *proposal, const struct context *context,
                  struct flow_group flow_group, bool has_arrival_times);
