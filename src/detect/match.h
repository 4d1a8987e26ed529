/* match.h: gives each of a row's patches to a track, and begins tracks for those that have none. */
#pragma once

#include "detect/track.h"

/* `scratch` is an empty list that is kept for its memory. Afterwards the track whose span holds a
 * patch's peak is the one that took it. */
void match_patches(struct track_list *tracks, struct track_list *scratch,
                   const struct patches *patches, const struct track_row *row);
