#include "sequencer/events.h"

#include "base/memory.h"

void events_grow(struct events *events)
{
    events->capacity = 2 * events->capacity + 16;
    events->items = memory_resize(events->items, events->capacity, sizeof(*events->items));
}
