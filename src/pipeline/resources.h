/* resources.h: the memory and FFT plans that a segment needs, checked against free memory before
 * they are allocated. Dispatcher thread only, or the main thread before the dispatcher starts. */
#pragma once

#include "pipeline/jobs.h"
#include "pipeline/plan.h"
#include "pipeline/setup.h"
#include "snapshot/snapshots.h"

struct resources {
    struct engine *engine;
    struct jobs *jobs;
    struct snapshots *snapshots;

    struct plan plan;
    struct window window;
    const struct row_desc *row_desc[MAX_OUTPUTS];
    uint8_t *held_block; /* pinned; stages the payloads that the sequencer held back */
    uint8_t *validity;
    size_t validity_bytes;
};

/* Fails unless the segment fits in memory along with `other_bytes` more on the host. Allocates
 * nothing. The setup's writers may be NULL. */
int resources_check(const struct resources *resources, const struct setup *setup,
                    const struct segment *segment, size_t other_bytes, struct error *err);
/* Allocates what the segment needs and prepares the engine. No job may be in flight. It is quick if
 * the previous segment had the same shape. */
int resources_allocate(struct resources *resources, const struct setup *setup,
                       const struct segment *segment, struct error *err);
/* Accepts a zeroed struct. */
void resources_free(struct resources *resources);
