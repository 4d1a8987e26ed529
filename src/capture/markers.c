#include "capture/markers.h"

struct markers markers_for(struct slice slice, int64_t file_bytes)
{
    if (!slice.count)
        return (struct markers){0};
    struct markers markers = {slice.index + 1 < slice.count ? 2 : 1};
    for (unsigned i = 0; i < markers.count; i++)
        markers.offsets[i] = (int64_t)((__int128)file_bytes * (slice.index + i) / slice.count);
    return markers;
}

void markers_pass(struct markers *markers, struct block_writer *block_writer, int64_t offset,
                  int64_t arrival_ns)
{
    while (markers_distance(markers, offset) <= 0)
        block_writer_add_marker(block_writer, (enum slice_marker)markers->passed++, arrival_ns);
}

int64_t markers_distance(const struct markers *markers, int64_t offset)
{
    return markers->passed < markers->count ? markers->offsets[markers->passed] - offset
                                            : INT64_MAX;
}

int64_t markers_skippable(const struct markers *markers, int64_t offset, int64_t lead_in)
{
    return markers->count && !markers->passed ? MAX(markers_distance(markers, offset) - lead_in, 0)
                                              : 0;
}
