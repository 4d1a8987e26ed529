#include "detect/sidelobes.h"

#include <stdlib.h>

enum {
    FLANK_BINS = 8,
    /* A window's own sidelobes reach about this far, and no splatter lies beyond them. */
    SKIRT_BINS = 8,
    /* To show that a line does not belong to a transmitter, this must be seen without it in as many
     * rows and frames, and the line in as many rows. */
    APART_ROWS = 4,
    APART_FRAMES = 16,
    LINE_ROWS = 3,
    /* Periodic modulation makes a comb: this many lines or more that begin in one row, with even
     * gaps of at most one part in COMB_PARTS of the band. */
    COMB_LINES = 4,
    COMB_PARTS = 24,
};

/* A line that is weaker than a transmitter by less than this may be its other tone. */
static const float weaker_factor = 30;

static bool is_long_enough(const struct floor *floor, double n_rows)
{
    return n_rows >= APART_ROWS && n_rows * floor->noise->shape >= APART_FRAMES;
}

/* A line must rise this far above what splatter has been in its bin. */
static double newcomer_factor(const struct floor *floor)
{
    return 3 * fmax(floor->noise->threshold, 10) * floor->noise->mean;
}

/* Returns the hot bins that lie far above their mean in the owner's earlier rows. */
static struct bin_range find_risen_bins(const struct track *owner, const struct patch *patch,
                                        const struct track_row *row, float *level)
{
    struct bin_range risen = {0};
    double factor = newcomer_factor(row->floor);
    for (uint32_t bin = patch->hot.first; bin < patch->hot.end; bin++) {
        struct profile_bin past = profile_at(&owner->profile, bin);
        if (row->floor->is_hot[bin] && row->values[bin] * (double)past.rows > factor * past.sum &&
            is_long_enough(row->floor, (double)past.rows)) {
            risen = bins_union(risen, (struct bin_range){bin, bin + 1});
            *level = MAX(*level, row->values[bin]);
        }
    }
    return risen;
}

void sidelobes_find_newcomers(struct track_list *tracks, const struct patches *patches,
                              const struct track_row *row)
{
    for (const struct patch *patch = patches->items; patch < patches->items + patches->count;
         patch++) {
        const struct track *owner = track_list_at(tracks, patch->peak_bin);
        if (!owner || !is_long_enough(row->floor, owner->n_strong))
            continue;
        float level = 0;
        struct bin_range risen = find_risen_bins(owner, patch, row, &level);
        size_t place = track_list_search(tracks, risen.first);
        /* A change of modulation raises lines on both sides of the carrier. */
        if (level > 0 && level * weaker_factor < owner->peak &&
            risen.end - risen.first <= MAX(row->floor->bins / 16, FLANK_BINS) &&
            (risen.end + GAP_BINS < patch->lobe.first ||
             risen.first > patch->lobe.end + GAP_BINS) &&
            (place == tracks->count || tracks->items[place].span.first >= risen.end)) {
            track_list_insert(tracks, place, track_new(row, risen));
        }
    }
}

static double measure_flank(const struct track_row *row, int64_t from, int64_t step)
{
    double sum = 0, count = 0;
    for (int64_t bin = from; count < FLANK_BINS && bin >= 0 && bin < (int64_t)row->floor->bins;
         bin += step, count++)
        sum += row->values[bin];
    return sum / count;
}

static bool is_found(const struct track *track, const struct track_row *row)
{
    return track->end.row == row->end.row;
}

static void note_shadow(struct track *track, const struct track *other, const struct track_row *row)
{
    track->n_shadowed += track->shadowed_row != row->end.row;
    track->shadow_bin = track_anchor(other);
    track->shadowed_row = row->end.row;
}

/* Looks for a track in a patch that another has taken. */
static void follow_guest(struct track *guest, struct track *owner, const struct patch *patch,
                         const struct track_row *row)
{
    struct bin_range bins = {MAX(guest->span.first, patch->all.first),
                             MIN(guest->span.end, patch->all.end)},
                     hot = {0};
    uint32_t peak_bin = 0;
    for (uint32_t bin = bins.first; bin < bins.end; bin++) {
        if (row->floor->is_hot[bin]) {
            peak_bin = !hot.end || row->values[bin] > row->values[peak_bin] ? bin : peak_bin;
            hot = bins_union(hot, (struct bin_range){bin, bin + 1});
        }
    }
    double below = measure_flank(row, (int64_t)guest->span.first - 1 - GAP_BINS, -1),
           above = measure_flank(row, guest->span.end + GAP_BINS, 1),
           splatter = sqrt(fmin(below, above) * fmax(below, above)) * row->floor->noise->rare;
    if (hot.end && row->values[peak_bin] > splatter && 10 * row->values[peak_bin] > guest->peak) {
        track_extend(guest, row, bins, hot, peak_bin);
        profile_add_row(&owner->profile, bins, row->power, -1);
        if (guest->peak * weaker_factor >= owner->peak)
            note_shadow(owner, guest, row);
    } else if (4 * splatter > guest->peak) {
        guest->seen_end = row->end;
        guest->n_hidden++;
    }
    note_shadow(guest, owner, row);
}

static uint32_t shadow_reach(uint32_t skirt)
{
    return 2 * (skirt - MIN(skirt, SKIRT_BINS));
}

/* Splatter that fades into the noise still has lines that stand out further on. */
static void shadow_neighbours(struct track_list *tracks, const struct track *owner,
                              const struct patch *patch, const struct track_row *row)
{
    uint32_t below = shadow_reach(patch->lobe.first - patch->all.first);
    struct bin_range reach = {patch->all.first - MIN(patch->all.first, below),
                              patch->all.end + shadow_reach(patch->all.end - patch->lobe.end)};
    for (size_t i = track_list_search(tracks, reach.first);
         i < tracks->count && tracks->items[i].span.first < reach.end; i++) {
        struct track *track = &tracks->items[i];
        if (is_found(track, row) && track->peak * weaker_factor < owner->peak)
            note_shadow(track, owner, row);
    }
}

/* Of these tracks, those that are in the row are close neighbours. A comb belongs to its strongest
 * line. The weak ones do so too if many begin at once, or if one is shadowed. */
static void shadow_chain(struct track_list *tracks, struct track *first, struct track *end,
                         const struct track_row *row)
{
    struct track *strongest = first;
    unsigned n_new = 0, n_even = 0;
    int64_t last_bin = -1, last_step = INT32_MIN;
    bool has_shadow = false;
    for (struct track *track = first; track < end; track++) {
        if (!is_found(track, row))
            continue;
        bool is_shadowed = track->is_in_comb || track->shadowed_row == row->end.row;
        struct track *other = is_shadowed ? track_list_at(tracks, track->shadow_bin) : NULL;
        strongest = track->peak > strongest->peak ? track : strongest;
        strongest = other && other->peak > strongest->peak ? other : strongest;
        int64_t step = last_bin < 0 ? INT32_MAX : track_anchor(track) - last_bin;
        n_new += track->start.row == row->start.row;
        n_even += llabs(step - last_step) <= 2;
        last_bin = track_anchor(track);
        last_step = step;
        has_shadow |= is_shadowed;
    }
    bool is_comb = n_new >= COMB_LINES && n_even >= MAX(COMB_LINES - 2, n_new / 3);
    has_shadow |= n_new >= COMB_LINES;
    for (struct track *track = first; track < end; track++) {
        if (!is_found(track, row) || track == strongest)
            continue;
        track->is_in_comb |= is_comb && track->start.row + 1 >= row->start.row;
        if (track->is_in_comb || (has_shadow && track->peak * weaker_factor < strongest->peak))
            note_shadow(track, strongest, row);
    }
}

static void shadow_chains(struct track_list *tracks, const struct track_row *row)
{
    struct track *first = NULL, *last = NULL;
    for (struct track *track = tracks->items; track < tracks->items + tracks->count; track++) {
        if (!is_found(track, row))
            continue;
        if (last && track->span.first - last->span.end > row->floor->bins / COMB_PARTS) {
            shadow_chain(tracks, first, last + 1, row);
            first = NULL;
        }
        first = first ? first : track;
        last = track;
    }
    if (last)
        shadow_chain(tracks, first, last + 1, row);
}

/* A converter that clips, or that has too little noise to hide its rounding, scatters harmonics
 * over the whole band. */
static void shadow_harmonics(struct track_list *tracks, bool has_clipped,
                             const struct track_row *row)
{
    const struct floor *floor = row->floor;
    struct track *strongest = NULL, *end = tracks->items + tracks->count;
    for (struct track *track = tracks->items; track < end; track++)
        if (is_found(track, row) && (!strongest || track->peak > strongest->peak))
            strongest = track;
    for (struct track *track = tracks->items; strongest && track < end; track++) {
        bool is_rounding = floor->level[track->peak_bin] < floor->least &&
                           track->peak < floor->least * (float)floor->bins;
        if (is_found(track, row) && 10 * track->peak < strongest->peak &&
            (has_clipped || is_rounding))
            note_shadow(track, strongest, row);
    }
}

void sidelobes_follow(struct track_list *tracks, const struct patches *patches,
                      const struct track_row *row)
{
    bool is_keyed = false;
    for (const struct patch *patch = patches->items; patch < patches->items + patches->count;
         patch++) {
        struct track *owner = track_list_at(tracks, patch->peak_bin);
        is_keyed |=
            patch->all.end - patch->all.first > MAX(row->floor->bins / 32, 4 * (size_t)SKIRT_BINS);
        for (size_t i = track_list_search(tracks, patch->all.first);
             owner && i < tracks->count && tracks->items[i].span.first < patch->all.end; i++)
            if (tracks->items[i].seen_end.row != row->end.row &&
                bins_contain(patch->all, track_anchor(&tracks->items[i])))
                follow_guest(&tracks->items[i], owner, patch, row);
        if (owner)
            shadow_neighbours(tracks, owner, patch, row);
    }
    /* A signal that is keyed, or that fills only part of the row, clips at a lower mean. */
    shadow_harmonics(tracks, row->drive > clipped_drive / (is_keyed ? 3.0F : 1.0F), row);
    shadow_chains(tracks, row);
}

static bool lies_within(const struct track *track, const struct track *parent, int64_t slack)
{
    return track->start.sample >= parent->start.sample - slack &&
           track->end.sample <= parent->end.sample + slack;
}

/* Whether the parent has been strong for a while with nothing like this in the track's bin. */
static bool comes_and_goes_alone(const struct track *track, const struct track *parent,
                                 const struct floor *floor)
{
    uint32_t apart = parent->n_strong - MIN(parent->n_strong, track->n_rows);
    return track->n_rows >= LINE_ROWS && is_long_enough(floor, apart) &&
           track->peak > newcomer_factor(floor) *
                             profile_mean(&parent->profile, floor, track->peak_bin, apart);
}

/* A receiver that mixes to 0 Hz gives a strong signal an image across 0 Hz, and a line at it. */
static bool is_image_of(const struct track *track, const struct track *parent,
                        const struct floor *floor, const struct sidelobe_rules *rules)
{
    return 100 * track->peak < parent->peak && lies_within(track, parent, rules->row_samples) &&
           !comes_and_goes_alone(track, parent, floor);
}

/* A row that holds only the very start or end of a burst shows little but scraps of its splatter.
 */
static bool is_scrap_of(const struct track *track, const struct track *parent,
                        const struct sidelobe_rules *rules)
{
    return track->n_rows == 1 && track->peak * weaker_factor < parent->peak &&
           bins_contain(parent->hot, track->peak_bin) &&
           lies_within(track, parent, rules->row_samples) &&
           (track->start.sample <= parent->start.sample || track->end.sample >= parent->end.sample);
}

bool sidelobes_wraps_from(const struct track *track, const struct track *other,
                          const struct floor *floor, const struct sidelobe_rules *rules)
{
    /* Splatter is far weaker, and the rest of a lobe is strongest at the edge. */
    struct bin_range own = track->peak * weaker_factor < other->peak
                               ? track->hot
                               : (struct bin_range){track->peak_bin, track->peak_bin + 1};
    size_t bins = floor->bins, between = track->peak_bin < other->peak_bin
                                             ? own.first + bins - other->hot.end
                                             : other->hot.first + bins - own.end;
    return rules->is_complex && 2 * rules->zero_bin == (int64_t)bins && between <= GAP_BINS &&
           track->peak < other->peak && lies_within(track, other, rules->row_samples) &&
           !comes_and_goes_alone(track, other, floor);
}

struct track *sidelobes_find_parent(const struct track_list *tracks, const struct track *track,
                                    struct track *strongest, const struct floor *floor,
                                    const struct sidelobe_rules *rules)
{
    if (is_scrap_of(track, strongest, rules))
        return strongest;
    struct track *across = tracks->items + (track == tracks->items ? tracks->count - 1 : 0);
    if (!across->is_gone && sidelobes_wraps_from(track, across, floor, rules))
        return across;
    int64_t mirror = 2 * rules->zero_bin - track->peak_bin;
    if (rules->is_complex && mirror >= 0 && mirror < (int64_t)floor->bins) {
        struct track *source = llabs(track->peak_bin - rules->zero_bin) <= 1
                                   ? strongest
                                   : track_list_at(tracks, (uint32_t)mirror);
        if (source && is_image_of(track, source, floor, rules))
            return source;
    }
    struct track *parent =
        track_is_mostly_shadowed(track) ? track_list_at(tracks, track->shadow_bin) : NULL;
    if (!parent || parent == track)
        return NULL;
    if (track->is_in_comb || track->peak * weaker_factor >= parent->peak)
        return lies_within(track, parent, rules->row_samples + rules->hang_samples) ? parent : NULL;
    return lies_within(track, parent, rules->row_samples) &&
                   !comes_and_goes_alone(track, parent, floor)
               ? parent
               : NULL;
}
