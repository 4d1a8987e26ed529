#include "detect/track.h"

#include "base/memory.h"

#include <stdlib.h>

struct track track_new(const struct track_row *row, struct bin_range lobe)
{
    return (struct track){lobe, .start = row->start};
}

void track_extend(struct track *track, const struct track_row *row, struct bin_range bins,
                  struct bin_range hot, uint32_t peak_bin)
{
    float level = row->values[peak_bin];
    bool is_first_in_row = track->end.row != row->end.row;
    if (level > 10 * track->peak)
        track->n_strong = 0;
    if (level > track->peak) {
        track->peak_bin = peak_bin;
        track->peak = level;
        track->noise = row->floor->level[peak_bin] > 0 ? floor_at(row->floor, peak_bin) : 0;
    }
    track->n_rows += is_first_in_row;
    track->n_strong += is_first_in_row && 10 * level >= track->peak;
    track->end = track->seen_end = row->end;
    if (FADED_FACTOR * level >= track->peak)
        track->strong_end = row->end;
    track->hot = bins_union(track->hot, hot);
    profile_add_row(&track->profile, bins, row->power, 1);
}

static struct moment later(struct moment a, struct moment b)
{
    return a.sample >= b.sample ? a : b;
}

void track_absorb(struct track *track, struct track *other)
{
    if (other->peak > track->peak) {
        struct track weaker = *track;
        *track = *other;
        track->span = weaker.span;
        weaker.span = other->span;
        *other = weaker;
    }
    track->hot = bins_union(track->hot, other->hot);
    track->start = other->start.sample < track->start.sample ? other->start : track->start;
    track->end = later(track->end, other->end);
    track->seen_end = later(track->seen_end, other->end);
    if (FADED_FACTOR * other->peak >= track->peak)
        track->strong_end = later(track->strong_end, other->strong_end);
    track->has_begun |= other->has_begun;
    profile_add(&track->profile, &other->profile);
    track_drop(other);
    other->successor = track;
}

void track_drop(struct track *track)
{
    profile_free(&track->profile);
    track->is_gone = true;
}

struct track *track_list_insert(struct track_list *list, size_t index, struct track track)
{
    if (list->count == list->capacity) {
        list->capacity = MAX(16, 2 * list->capacity);
        list->items = memory_resize(list->items, list->capacity, sizeof(track));
    }
    memmove(list->items + index + 1, list->items + index, (list->count++ - index) * sizeof(track));
    list->items[index] = track;
    return &list->items[index];
}

size_t track_list_search(const struct track_list *list, uint32_t bin)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].span.end > bin)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct track *track_list_at(const struct track_list *list, uint32_t bin)
{
    size_t index = track_list_search(list, bin);
    struct track *track = index < list->count && bins_contain(list->items[index].span, bin)
                              ? &list->items[index]
                              : NULL;
    while (track && track->is_gone)
        track = track->successor;
    return track;
}

void track_list_free(struct track_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        profile_free(&list->items[i].profile);
    free(list->items);
}
