/* board.h: proposes the keys of a header that no standard describes. */
#pragma once

#include "tools/inspect/proposal.h"

/* Returns false if the packets have no counter. Either way, the flow's report then says how each
 * byte of the header behaves. */
bool board_propose(struct proposal *proposal, struct flow_group flow, bool has_arrival_times);
