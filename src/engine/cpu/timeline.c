#include "engine/cpu/timeline.h"

#include "base/memory.h"

size_t timeline_growth(const struct timeline *timeline, const struct recipe *recipe)
{
    return engine_timeline_growth(timeline->n_lanes, timeline->lane_bytes, recipe);
}

int timeline_reserve(struct timeline *timeline, const struct recipe *recipe, struct error *err)
{
    size_t bytes = timeline_growth(timeline, recipe);
    if (!bytes)
        return 0;
    struct timeline grown = {memory_map(bytes), recipe->timeline_bytes, recipe->n_lanes};
    if (!grown.memory)
        return error_set(err, "no memory for the timeline; lower fft.size or input.reorder");
    /* Repeating the old buffer puts every position where the longer mask will look for it. */
    for (size_t at = 0; at < bytes && grown.n_lanes == timeline->n_lanes;
         at += timeline->lane_bytes)
        memcpy(grown.memory + at, timeline_lane(timeline, (uint32_t)(at / grown.lane_bytes)),
               timeline->lane_bytes);
    timeline_free(timeline);
    *timeline = grown;
    return 0;
}

void timeline_free(struct timeline *timeline)
{
    memory_unmap(timeline->memory, timeline->n_lanes * timeline->lane_bytes);
    *timeline = (struct timeline){0};
}

void timeline_place(const struct timeline *timeline, struct run run, bool big_endian)
{
    run = engine_join_run(run);
    uint8_t *lane = timeline_lane(timeline, run.lane);
    size_t mask = timeline->lane_bytes - 1;
    for (; run.count; run.count--, run.source += run.stride, run.position += run.bits) {
        int64_t byte = run.position / 8;
        if (run.position % 8 == 0) {
            size_t at = (size_t)byte & mask, whole = run.bits / 8;
            size_t first = MIN(whole, timeline->lane_bytes - at);
            memcpy(lane + at, run.source, first);
            memcpy(lane, run.source + first, whole - first);
            byte += (int64_t)whole;
        }
        for (; 8 * byte < run.position + run.bits; byte++) {
            uint8_t covered, *target = &lane[(size_t)byte & mask];
            uint8_t value =
                sample_splice(run.source, run.bits, run.position, big_endian, byte, &covered);
            *target = (uint8_t)((*target & ~covered) | value);
        }
    }
}

void timeline_fetch(const struct timeline *timeline, const struct fetch *fetch)
{
    size_t at = fetch->first_byte % timeline->lane_bytes,
           first = MIN(fetch->bytes, timeline->lane_bytes - at);
    for (uint32_t lane = 0; lane < timeline->n_lanes; lane++) {
        uint8_t *target = fetch->target + lane * fetch->bytes;
        memcpy(target, timeline_lane(timeline, lane) + at, first);
        memcpy(target + first, timeline_lane(timeline, lane), fetch->bytes - first);
    }
}
