/* resources.h: the memory and the plans that a segment needs, checked before they are taken.
 * Dispatcher thread, or the main thread before that starts. */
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
    uint8_t *spare; /* a pinned block for packets that were held */
    uint8_t *validity;
    size_t validity_bytes;
};

/* Allocates nothing. Fails unless the segment fits in memory beside `other_bytes` more on the
 * host. Writers may be NULL. */
int resources_check(const struct resources *resources, const struct setup *setup,
                    const struct segment *segment, size_t other_bytes, struct error *err);
/* With no job under way. Quick where the last segment was much the same. */
int resources_allocate(struct resources *resources, const struct setup *setup,
                       const struct segment *segment, struct error *err);
/* Accepts a zeroed one. */
void resources_free(struct resources *resources);
