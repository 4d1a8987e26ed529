/* sidelobes.h: tells a strong signal's sidelobes, spurs and image from a weak transmitter beside
 * it. Each has a track of its own until it ends, since only its timing tells them apart. */
#pragma once

#include "detect/track.h"

/* Call it before match_patches. Begins a track for a line that has newly risen out of splatter. */
void sidelobes_find_newcomers(struct track_list *tracks, const struct patches *patches,
                              const struct track_row *row);
/* Call it after match_patches. Follows the tracks that lie in or near another's patch. */
void sidelobes_follow(struct track_list *tracks, const struct patches *patches,
                      const struct track_row *row);

struct sidelobe_rules {
    int64_t row_samples, hang_samples;
    int64_t zero_bin; /* of baseband 0 Hz in complex input, which may lie outside the row */
    bool is_complex;
};

/* The ends of a complex band are neighbours. Whether this track is what `other` spills over one. */
bool sidelobes_wraps_from(const struct track *track, const struct track *other,
                          const struct floor *floor, const struct sidelobe_rules *rules);
/* Returns the track that this one is a part of, judged by their rows so far, or NULL. `strongest`
 * is the list's strongest track. */
struct track *sidelobes_find_parent(const struct track_list *tracks, const struct track *track,
                                    struct track *strongest, const struct floor *floor,
                                    const struct sidelobe_rules *rules);
