#include "tools/inspect/flow_group.h"

#include "base/memory.h"
#include "protocol/field.h"

#include <stdlib.h>

struct flow_group flow_group_of_usual_size(struct flow_group group)
{
    uint64_t *totals = memory_new(MAX_DATAGRAM + 1, sizeof(*totals));
    size_t usual = 0;
    for (size_t i = 0; i < group.count; i++)
        if ((totals[group.items[i]->bytes] += group.items[i]->bytes) > totals[usual])
            usual = group.items[i]->bytes;
    free(totals);
    struct flow_group chosen = {memory_new(group.count + 1, sizeof(void *))};
    for (size_t i = 0; i < group.count; i++)
        if (group.items[i]->bytes == usual)
            chosen.items[chosen.count++] = group.items[i];
    return chosen;
}

struct flow_group flow_group_where(struct flow_group group, struct header_field field,
                                   uint64_t value)
{
    struct flow_group chosen = {memory_new(group.count + 1, sizeof(void *))};
    for (size_t i = 0; i < group.count; i++)
        if (field_read(&field, group.items[i]->data) == value)
            chosen.items[chosen.count++] = group.items[i];
    return chosen;
}

bool flow_group_is_constant(struct flow_group group, size_t offset)
{
    for (size_t i = 1; i < group.count; i++)
        if (group.items[i]->data[offset] != group.items[0]->data[offset])
            return false;
    return true;
}
