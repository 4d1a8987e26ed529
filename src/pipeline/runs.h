/* runs.h: merges the payloads of one block into as few runs as possible. A run is a series of
 * equal-sized, evenly spaced payloads that are consecutive in one substream. */
#pragma once

#include "engine/engine.h"

enum {
    MAX_RUNS = 1024
};

struct runs {
    struct run items[MAX_RUNS];
    unsigned count;
    unsigned latest[MAX_SUBSTREAMS]; /* index of each substream's newest run; may be stale */
};

/* Extends the substream's newest run, or starts another. `count` must be below MAX_RUNS. */
static inline void runs_add(struct runs *runs, unsigned substream, int64_t position,
                            const uint8_t *payload, uint32_t bits)
{
    struct run *run = &runs->items[runs->latest[substream]];
    if (runs->latest[substream] < runs->count && run->substream == substream && run->bits == bits &&
        position == run->position + (int64_t)run->count * bits && payload > run->source) {
        if (run->count == 1)
            run->stride = (uint32_t)(payload - run->source);
        if ((size_t)(payload - run->source) == (size_t)run->count * run->stride) {
            run->count++;
            return;
        }
    }
    runs->latest[substream] = runs->count;
    runs->items[runs->count++] =
        (struct run){payload, position, bits, .count = 1, .substream = substream};
}
