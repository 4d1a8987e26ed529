/* choose.h: opens the engine that compute.backend asks for. */
#pragma once

#include "engine/engine.h"

/* Opens the engine. If backend "auto" falls back to the CPU engine, `why_not_cuda` gives the
 * reason; otherwise its text is empty. */
int engine_choose(struct engine **out, const struct config *config, unsigned n_sources,
                  struct error *why_not_cuda, struct error *err);

/* Returns the fewest blocks that a source needs: for each stream, one in use and one on its way. */
static inline size_t engine_min_blocks(const struct compute_config *compute)
{
    return 2 * (size_t)compute->streams;
}
