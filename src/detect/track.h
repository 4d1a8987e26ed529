/* track.h: a track is an event in the making. It follows one lobe from row to row, and takes the
 * patches that the lobe lies in. */
#pragma once

#include "detect/profile.h"

enum {
    /* A track has faded in a row that is this far below its peak. */
    FADED_FACTOR = 1000
};

/* A row with more `drive` has clipped. That lowers the noise and the steady lines, so it says
 * little of the floor. */
static const float clipped_drive = 0.9F;

/* The start or the end of a row. */
struct moment {
    int64_t sample, time_ns;
    uint64_t row; /* counts one signal's rows that had frames */
};

struct track {
    struct bin_range span; /* its lobes in the rows where it was strong */
    struct bin_range hot;  /* all its hot bins */
    struct moment start, end;
    struct moment strong_end; /* of its last row that had not faded */
    struct moment seen_end;   /* of its last row, or of the last in which splatter hid it */
    uint32_t peak_bin;
    float peak, noise;
    uint32_t n_rows;         /* in which it was found */
    uint32_t n_strong;       /* of those, within 10 dB of its peak */
    uint32_t n_hidden;       /* in which splatter hid it */
    uint32_t n_shadowed;     /* in which it lay in or near another's patch, found or hidden */
    uint32_t shadow_bin;     /* the anchor of the track that shadowed it last */
    uint64_t shadowed_row;   /* the end of that row */
    bool is_in_comb;         /* it began as one of many lines side by side */
    bool has_begun;          /* the callback has been told */
    bool is_gone;            /* it has ended, or joined another */
    struct track *successor; /* which it has joined, until the list changes */
    struct profile profile;
};

/* One signal's row. */
struct track_row {
    struct moment start, end;
    const float *values; /* of detect.product */
    const float *power;
    struct floor *floor;
    float drive; /* its power over that of a sine at full scale */
};

struct track track_new(const struct track_row *row, struct bin_range lobe);
/* Notes that the track is in this row. `hot` and `peak_bin` are those among `bins`. */
void track_extend(struct track *track, const struct track_row *row, struct bin_range bins,
                  struct bin_range hot, uint32_t peak_bin);
/* Makes `other` part of the track, apart from its span, and leaves it gone. */
void track_absorb(struct track *track, struct track *other);
void track_drop(struct track *track);

/* Returns the bin of its span that is nearest to its peak. */
static inline uint32_t track_anchor(const struct track *track)
{
    return MIN(MAX(track->peak_bin, track->span.first), track->span.end - 1);
}

static inline bool track_is_mostly_shadowed(const struct track *track)
{
    return 3 * (uint64_t)track->n_shadowed > (uint64_t)track->n_rows + track->n_hidden;
}

/* Ascending, with spans that do not overlap. */
struct track_list {
    struct track *items;
    size_t count, capacity;
};

struct track *track_list_insert(struct track_list *list, size_t index, struct track track);
/* Returns the index of the first track whose span ends after this bin. */
size_t track_list_search(const struct track_list *list, uint32_t bin);
/* Returns the track whose span holds the bin, or the one that this has joined, or NULL. */
struct track *track_list_at(const struct track_list *list, uint32_t bin);
void track_list_free(struct track_list *list);
