/* blocks.h: sizes the ring, and pins its blocks one by one. */
#pragma once

#include "capture/capture.h"
#include "engine/engine.h"

struct blocks {
    struct engine *engine;
    uint8_t **pinned;
    size_t n_pinned;
    size_t wanted, least; /* for each source */
    unsigned n_sources;
};

/* Allocates nothing. */
int blocks_size(struct blocks *blocks, struct engine *engine, const struct config *config,
                unsigned n_sources, bool is_live, struct error *err);
/* Host memory that the wanted ring takes. */
size_t blocks_bytes(const struct blocks *blocks);
/* Pins until the wanted ring is had or a block is refused. Returns the blocks for each source. */
size_t blocks_pin_some(struct blocks *blocks);
/* Opens every feed's ring with what can be pinned, and warns if that is less than wanted. */
int blocks_pin(struct blocks *blocks, struct capture *capture, const struct wakeup *dispatcher,
               struct error *err);
/* Accepts zeroed blocks. */
void blocks_free(struct blocks *blocks);
