/* blocks.h: decides how many blocks each source's ring gets, and pins them one by one. */
#pragma once

#include "capture/capture.h"
#include "engine/engine.h"

struct blocks {
    struct engine *engine;
    uint8_t **pinned;
    size_t n_pinned;
    size_t target_blocks, min_blocks; /* for each source */
    unsigned n_sources;
};

/* Sets the two counts without allocating. Fails if compute.ring_size is too
 * small. */
int blocks_size(struct blocks *blocks, struct engine *engine, const struct config *config,
                unsigned n_sources, bool is_live, struct error *err);
/* Returns the bytes of host memory that the wanted blocks of all sources take. */
size_t blocks_bytes(const struct blocks *blocks);
/* Pins blocks until the wanted number is reached or pinning fails. Returns how many each source
 * gets. */
size_t blocks_pin_available(struct blocks *blocks);
/* Pins the blocks and opens every RX queue's ring with them. Warns if there are fewer than wanted,
 * and fails if there are fewer than the minimum. */
int blocks_pin(struct blocks *blocks, struct capture *capture, const struct wakeup *dispatcher,
               struct error *err);
/* Accepts a zeroed struct. */
void blocks_free(struct blocks *blocks);
