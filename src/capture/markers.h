/* markers.h: inserts markers among a file's packets where the slice begins and ends. A slice is the
 * part of the input that `--slice K/N` selects. Capture thread only.
 *
 * The markers lie at fixed fractions of the first source's size, so each slice ends exactly where
 * the next one begins. */
#pragma once

#include "capture/block_writer.h"

/* Zeroed for a source that has no markers. */
struct markers {
    unsigned count, passed;
    int64_t offsets[2];
};

struct markers markers_for(struct slice slice, int64_t file_bytes);
/* Lists every marker at or before file offset `offset` that has not been listed yet. */
void markers_pass(struct markers *markers, struct block_writer *block_writer, int64_t offset,
                  int64_t arrival_ns);
/* Returns the bytes from `offset` to the next marker, or INT64_MAX if none is left. */
int64_t markers_distance(const struct markers *markers, int64_t offset);
/* Returns how many bytes can be skipped from `offset` while still reading `lead_in` bytes before
 * the slice begins. */
int64_t markers_skippable(const struct markers *markers, int64_t offset, int64_t lead_in);

/* Returns whether the end marker has been listed. After it, samples are needed only to complete the
 * slice's last rows. */
static inline bool markers_have_ended(const struct markers *markers)
{
    return markers->passed > MARKER_END;
}
