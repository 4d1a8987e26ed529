/* rate.h: estimates a sample rate that the packets do not state. */
#pragma once

#include "tools/inspect/proposal.h"

/* Returns the rate in Hz, from the packets' timestamps if possible, or else roughly from their
 * arrival times. Returns 0 if neither gives a rate. */
double rate_guess(const struct protocol_ops *protocol, const struct input_config *input,
                  const struct context *context, struct flow_group flow_group,
                  bool has_arrival_times);
