/* marks.h: puts the places where a slice begins and ends among a file's packets. Capture thread.
 *
 * They are shares of the first source's size, so one slice's end is the next one's begin. */
#pragma once

#include "capture/intake.h"

/* Starts zeroed for a source that has none. */
struct marks {
    unsigned count, passed;
    int64_t offsets[2];
};

struct marks marks_for(struct slice slice, int64_t file_bytes);
/* The file has been read up to `offset`: lists the marks that are due. */
void marks_pass(struct marks *marks, struct intake *intake, int64_t offset, int64_t arrival_ns);
/* Bytes from `offset` to the next mark, or INT64_MAX. */
int64_t marks_distance(const struct marks *marks, int64_t offset);
/* Bytes from `offset` that are of no use, but for the last `lead_in` before the slice. */
int64_t marks_skippable(const struct marks *marks, int64_t offset, int64_t lead_in);

/* Past the end, only the slice's last rows need samples. */
static inline bool marks_have_ended(const struct marks *marks)
{
    return marks->passed > MARK_END;
}
