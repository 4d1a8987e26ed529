/* rate.h: estimates a sample rate that the packets do not state. */
#pragma once

#include "tools/inspect/proposal.h"

/* From timestamps where they tell, else roughly from the pace of arrival. 0 if neither does. */
double rate_guess(const struct protocol_ops *protocol, const struct input_config *input,
                  const struct context *context, struct flow_group flow_group, bool has_arrivals);
