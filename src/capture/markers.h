/* markers.h: puts the places where a slice begins and ends among a file's packets. Capture thread.
 *
 * They are shares of the first source's size, so one slice's end is the next one's begin. */
#pragma once

#include "capture/block_writer.h"

/* Starts zeroed for a source that has none. */
struct markers {
    unsigned count, passed;
    int64_t offsets[2];
};

struct markers markers_for(struct slice slice, int64_t file_bytes);
/* The file has been read up to `offset`: lists the marks that are due. */
void markers_pass(struct markers *markers, struct block_writer *block_writer, int64_t offset,
                  int64_t arrival_ns);
/* Bytes from `offset` to the next mark, or INT64_MAX. */
int64_t markers_distance(const struct markers *markers, int64_t offset);
/* Bytes from `offset` that are of no use, but for the last `lead_in` before the slice. */
int64_t markers_skippable(const struct markers *markers, int64_t offset, int64_t lead_in);

/* Past the end, only the slice's last rows need samples. */
static inline bool markers_have_ended(const struct markers *markers)
{
    return markers->passed > MARKER_END;
}
