/* ranges.h: a set of integers, stored as sorted half-open ranges that neither overlap nor adjoin. A
 * zeroed struct is the empty set. */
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
    struct range *storage; /* the allocation; `items` advances in it as the front is removed */
    size_t capacity;
};

void ranges_free(struct ranges *set);
/* Adds a range that begins no earlier than the last one. */
void ranges_append(struct ranges *set, struct range range);
/* Returns the index of the first range that ends after `value`, or `count`. */
size_t ranges_find(const struct ranges *set, int64_t value);
/* Returns how many integers the set has. */
int64_t ranges_total(const struct ranges *set);
/* Returns whether all of `range` is in the set. */
bool ranges_cover(const struct ranges *set, struct range range);
/* Returns whether any of `range` is in the set. */
bool ranges_overlap(const struct ranges *set, struct range range);
/* Removes a range that the set covers. */
void ranges_remove(struct ranges *set, struct range range);
/* Removes the part of the first range that lies below `limit`, and stores it in `taken`. Returns
 * false if nothing lies below `limit`. */
bool ranges_take_below(struct ranges *set, int64_t limit, struct range *taken);
