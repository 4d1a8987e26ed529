/* ranges.h: a set of integers, as sorted half-open ranges that do not touch. Starts zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range {
    int64_t begin, end;
};

struct ranges {
    struct range *items;
    size_t count;
    struct range *storage; /* `items` moves through it as the front is removed */
    size_t capacity;
};

void ranges_free(struct ranges *set);
/* Adds a range that begins no earlier than the last one. */
void ranges_append(struct ranges *set, struct range range);
bool ranges_cover(const struct ranges *set, struct range range);
bool ranges_touch(const struct ranges *set, struct range range);
/* Removes a range that the set covers. */
void ranges_remove(struct ranges *set, struct range range);
/* Removes the first stretch below `limit` and returns it in `taken`; false if there is none. */
bool ranges_take_below(struct ranges *set, int64_t limit, struct range *taken);
