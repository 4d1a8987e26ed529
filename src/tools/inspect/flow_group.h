/* flow_group.h: the datagrams of a flow, or of several that belong together, in order of arrival.
 */
#pragma once

#include "tools/inspect/gather.h"

struct flow_group {
    const struct kept_datagram **items;
    size_t count;
};

/* Returns the datagrams of the size that carries the most bytes. The caller frees `items`, here and
 * below. */
struct flow_group flow_group_of_usual_size(struct flow_group group);
/* Returns those in which the field has this value. */
struct flow_group flow_group_where(struct flow_group group, struct header_field field,
                                   uint64_t value);
/* Whether the byte is the same in all of them. */
bool flow_group_is_constant(struct flow_group group, size_t offset);
