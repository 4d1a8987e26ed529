#include "placement/lane.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    REMEMBERED_HOLES = 4096
};

struct imprint {
    int64_t position;
    uint32_t fingerprint;
    bool is_set;
};

void lane_open(struct lane *lane, int64_t reorder)
{
    ranges_append(&lane->awaited, (struct range){0, INT64_MAX});
    if (!lane->is_tracked)
        return;
    lane->window_bits = track_window_bits(&lane->track, reorder);
    lane->imprint_mask = next_power_of_two(2 * (size_t)reorder + 2) - 1;
    lane->imprints = memory_new(lane->imprint_mask + 1, sizeof(*lane->imprints));
}

void lane_close(struct lane *lane)
{
    ranges_free(&lane->awaited);
    ranges_free(&lane->lost);
    free(lane->imprints);
    *lane = (struct lane){0};
}

static struct imprint *imprint_at(const struct lane *lane, int64_t position)
{
    /* A shift by the packet size, rounded down to a power of two, spares a division. */
    unsigned shift = 31 - (unsigned)__builtin_clz(lane->track.usual_bits);
    return &lane->imprints[(uint64_t)position >> shift & lane->imprint_mask];
}

void lane_fill(struct lane *lane, struct range bits, uint32_t fingerprint)
{
    ranges_remove(&lane->awaited, bits);
    lane->placed_bits += bits.end - bits.begin;
    *imprint_at(lane, bits.begin) = (struct imprint){bits.begin, fingerprint, true};
}

bool lane_give_up(struct lane *lane, int64_t floor, struct range *hole)
{
    if (!ranges_take_below(&lane->awaited, floor, hole))
        return false;
    lane->lost_bits += hole->end - hole->begin;
    ranges_append(&lane->lost, *hole);
    struct range forgotten;
    if (lane->lost.count > REMEMBERED_HOLES)
        ranges_take_below(&lane->lost, INT64_MAX, &forgotten);
    return true;
}

bool lane_conflicts(const struct lane *lane, int64_t position, uint32_t fingerprint)
{
    const struct imprint *imprint = imprint_at(lane, position);
    return imprint->is_set && imprint->position == position && imprint->fingerprint != fingerprint;
}
