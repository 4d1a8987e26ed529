/* choose.h: opens the engine that compute.backend asks for. */
#pragma once

#include "engine/engine.h"

/* With backend "auto", `why_not_cuda` says why the CPU engine was taken; else its text is empty. */
int engine_choose(struct engine **out, const struct config *config, unsigned n_sources,
                  struct error *why_not_cuda, struct error *err);

/* Blocks that each source needs, so that every stream can have one in hand and one on its way. */
static inline size_t engine_min_blocks(const struct compute_config *compute)
{
    return 2 * (size_t)compute->streams;
}
