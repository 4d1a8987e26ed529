#include "base/ranges.h"

#include "base/bounds.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

void ranges_free(struct ranges *set)
{
    free(set->storage);
    *set = (struct ranges){0};
}

static void insert(struct ranges *set, size_t at, struct range range)
{
    if (!set->items || set->items + set->count == set->storage + set->capacity) {
        size_t capacity = 2 * set->count + 16;
        struct range *storage = memory_new(capacity, sizeof(*storage));
        if (set->items)
            memcpy(storage, set->items, set->count * sizeof(*storage));
        free(set->storage);
        set->items = set->storage = storage;
        set->capacity = capacity;
    }
    memmove(set->items + at + 1, set->items + at, (set->count - at) * sizeof(range));
    set->items[at] = range;
    set->count++;
}

size_t ranges_find(const struct ranges *set, int64_t value)
{
    size_t low = 0, high = set->count;
    if (high && set->items[high - 1].begin <= value)
        low = high - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->items[middle].end > value)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void ranges_append(struct ranges *set, struct range range)
{
    struct range *last = set->count ? &set->items[set->count - 1] : NULL;
    if (last && range.begin <= last->end)
        last->end = MAX(last->end, range.end);
    else
        insert(set, set->count, range);
}

int64_t ranges_total(const struct ranges *set)
{
    int64_t total = 0;
    for (size_t i = 0; i < set->count; i++)
        total += set->items[i].end - set->items[i].begin;
    return total;
}

bool ranges_cover(const struct ranges *set, struct range range)
{
    size_t at = ranges_find(set, range.begin);
    return at < set->count && set->items[at].begin <= range.begin &&
           range.end <= set->items[at].end;
}

bool ranges_overlap(const struct ranges *set, struct range range)
{
    size_t at = ranges_find(set, range.begin);
    return at < set->count && set->items[at].begin < range.end;
}

void ranges_remove(struct ranges *set, struct range range)
{
    size_t at = ranges_find(set, range.begin);
    struct range *item = &set->items[at];
    struct range after = {range.end, item->end};
    if (item->begin < range.begin) {
        item->end = range.begin;
        if (after.begin < after.end)
            insert(set, at + 1, after);
    } else if (after.begin < after.end) {
        *item = after;
    } else if (2 * at < set->count--) {
        memmove(set->items + 1, set->items, at * sizeof(*item));
        set->items++;
    } else {
        memmove(item, item + 1, (set->count - at) * sizeof(*item));
    }
}

bool ranges_take_below(struct ranges *set, int64_t limit, struct range *taken)
{
    if (!set->count || set->items[0].begin >= limit)
        return false;
    *taken = (struct range){set->items[0].begin, MIN(set->items[0].end, limit)};
    if (set->items[0].end > limit) {
        set->items[0].begin = limit;
    } else {
        set->items++;
        set->count--;
    }
    return true;
}
