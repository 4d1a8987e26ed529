/* Only a patch's lobe decides, so that a click that fills the band joins no two transmitters. */
#include "detect/match.h"

enum {
    /* A track with fewer rows may be the click with which a stronger one began. */
    ESTABLISHED_ROWS = 3
};

/* Whether a track that the lobe touches is another transmitter. */
static bool is_stranger(const struct track *track, const struct patch *patch, float level)
{
    if (track->peak > 10 * level && track->peak > patch->lobe_sum)
        return !bins_contain(track->span, patch->peak_bin);
    return level > 100 * track->peak && track->n_rows >= ESTABLISHED_ROWS &&
           !bins_contain(patch->lobe, track_anchor(track));
}

/* Keeps a stranger's span and the lobe apart. The weaker gives way. */
static void part(struct track *stranger, struct bin_range *lobe, uint32_t peak_bin, float level)
{
    struct bin_range *span = &stranger->span;
    bool is_below = track_anchor(stranger) < peak_bin;
    if (stranger->peak < level && is_below)
        span->end = MIN(span->end, lobe->first);
    else if (stranger->peak < level)
        span->first = MAX(span->first, lobe->end);
    else if (span->end <= peak_bin)
        lobe->first = MAX(lobe->first, span->end);
    else
        lobe->end = MIN(lobe->end, span->first);
}

/* The tracks from `first` to the end of `list` are those that the lobe touches. Joins them into one
 * that takes the patch, but for the strangers. */
static void take_patch(struct track_list *list, size_t first, const struct patch *patch,
                       const struct track_row *row)
{
    float level = row->values[patch->peak_bin], strongest = level;
    struct bin_range lobe = patch->lobe, span = {0}, room = {0, UINT32_MAX};
    for (struct track *track = list->items + first; track < list->items + list->count; track++) {
        if (!is_stranger(track, patch, level)) {
            strongest = MAX(strongest, track->peak);
            continue;
        }
        part(track, &lobe, patch->peak_bin, level);
        if (track->span.end <= patch->peak_bin)
            room.first = MAX(room.first, track->span.end);
        else
            room.end = MIN(room.end, track->span.first);
    }
    struct track owner = track_new(row, lobe);
    size_t kept = first, place = first;
    for (struct track *track = list->items + first; track < list->items + list->count; track++) {
        if (track->span.end <= room.first || track->span.first >= room.end) {
            place += track->span.end <= room.first;
            list->items[kept++] = *track;
            continue;
        }
        /* A click's lobe is wide, and says little of where the transmitter is. */
        if (10 * track->peak >= strongest)
            span = bins_union(span, track->span);
        track_absorb(&owner, track);
    }
    list->count = kept;
    owner.span = bins_union(span, 10 * level >= strongest
                                      ? lobe
                                      : (struct bin_range){patch->peak_bin, patch->peak_bin + 1});
    owner.span =
        (struct bin_range){MAX(owner.span.first, room.first), MIN(owner.span.end, room.end)};
    track_extend(&owner, row, patch->all, patch->hot, patch->peak_bin);
    track_list_insert(list, place, owner);
}

/* Whether the patch's peak has been there all along in this track's patches, as the second tone of
 * frequency-shift keying is. */
static bool has_held_peak(const struct track *track, const struct patch *patch,
                          const struct track_row *row)
{
    double most = 0;
    for (uint32_t bin = patch->lobe.first; bin < patch->lobe.end && track->n_rows; bin++) {
        struct profile_bin past = profile_at(&track->profile, bin);
        most = 2 * past.rows >= track->n_rows ? fmax(most, past.sum / track->n_rows) : most;
    }
    return bins_contain(patch->all, track_anchor(track)) &&
           30 * most * row->floor->noise->mean >= row->values[patch->peak_bin];
}

/* If the lobe touches no track, lets the neighbour that it belongs to reach its peak. */
static void reach_for_peak(struct track_list *tracks, const struct patch *patch,
                           const struct track_row *row)
{
    size_t above = track_list_search(tracks, patch->lobe.first);
    if (above < tracks->count && tracks->items[above].span.first < patch->lobe.end)
        return;
    for (size_t i = above - MIN(above, 1); i < MIN(above + 1, tracks->count); i++) {
        struct track *track = &tracks->items[i];
        if (has_held_peak(track, patch, row)) {
            track->span =
                bins_union(track->span, (struct bin_range){patch->peak_bin, patch->peak_bin + 1});
            return;
        }
    }
}

void match_patches(struct track_list *tracks, struct track_list *scratch,
                   const struct patches *patches, const struct track_row *row)
{
    for (size_t i = 0; i < patches->count; i++)
        reach_for_peak(tracks, &patches->items[i], row);
    size_t next = 0;
    scratch->count = 0;
    for (const struct patch *patch = patches->items; patch < patches->items + patches->count;
         patch++) {
        while (next < tracks->count && tracks->items[next].span.first <= patch->lobe.end + GAP_BINS)
            track_list_insert(scratch, scratch->count, tracks->items[next++]);
        size_t first = scratch->count;
        while (first && scratch->items[first - 1].span.end + GAP_BINS >= patch->lobe.first)
            first--;
        take_patch(scratch, first, patch, row);
    }
    while (next < tracks->count)
        track_list_insert(scratch, scratch->count, tracks->items[next++]);
    struct track_list old = *tracks;
    *tracks = *scratch;
    *scratch = (struct track_list){old.items, 0, old.capacity};
}
