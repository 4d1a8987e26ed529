/* analyse.h: works out what a flow needs: its protocol, then its samples, then their rate. */
#pragma once

#include "tools/inspect/proposal.h"

/* Returns the protocol whose length fields match more than half of the datagrams, or NULL. */
const struct protocol_ops *analyse_protocol(struct flow_group flow_group);
/* Fills in a proposal that has just begun. `filter` is a pcap filter that selects the flow, and may
 * be empty. Returns whether the proposal's config receives the flow. */
bool analyse_flow(struct proposal *proposal, const struct source *source,
                  struct flow_group flow_group, const char *filter);
