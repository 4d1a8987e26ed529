/* timeline.h: the CPU engine's circular buffers of packed samples, one for each lane. */
#pragma once

#include "engine/engine.h"

struct timeline {
    uint8_t *memory;
    size_t lane_bytes; /* a power of two */
    uint32_t n_lanes;
};

/* Memory that timeline_reserve would newly take. */
size_t timeline_growth(const struct timeline *timeline, const struct recipe *recipe);
int timeline_reserve(struct timeline *timeline, const struct recipe *recipe, struct error *err);
void timeline_free(struct timeline *timeline);
void timeline_place(const struct timeline *timeline, struct run run, bool big_endian);
void timeline_fetch(const struct timeline *timeline, const struct fetch *fetch);

static inline uint8_t *timeline_lane(const struct timeline *timeline, uint32_t lane)
{
    return timeline->memory + lane * timeline->lane_bytes;
}
