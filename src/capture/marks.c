#include "capture/marks.h"

struct marks marks_for(struct slice slice, int64_t file_bytes)
{
    if (!slice.count)
        return (struct marks){0};
    struct marks marks = {slice.index + 1 < slice.count ? 2 : 1};
    for (unsigned i = 0; i < marks.count; i++)
        marks.offsets[i] = (int64_t)((__int128)file_bytes * (slice.index + i) / slice.count);
    return marks;
}

void marks_pass(struct marks *marks, struct intake *intake, int64_t offset, int64_t arrival_ns)
{
    while (marks_distance(marks, offset) <= 0)
        intake_mark(intake, (enum slice_mark)marks->passed++, arrival_ns);
}

int64_t marks_distance(const struct marks *marks, int64_t offset)
{
    return marks->passed < marks->count ? marks->offsets[marks->passed] - offset : INT64_MAX;
}

int64_t marks_skippable(const struct marks *marks, int64_t offset, int64_t lead_in)
{
    return marks->count && !marks->passed ? MAX(marks_distance(marks, offset) - lead_in, 0) : 0;
}
