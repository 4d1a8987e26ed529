/* chunk_flags.h: reads the flags that follow a chunk of bare samples. Ranges count the chunk's
 * rows. */
#pragma once

#include "base/ranges.h"
#include "output/queue.h"

/* Both return the first run of such samples of a signal `within` a range, or else an empty range at
 * its end. */
struct range chunk_find_missing(const struct chunk *chunk, unsigned signal, struct range within);
struct range chunk_find_present(const struct chunk *chunk, unsigned signal, struct range within);
bool chunk_has_present(const struct chunk *chunk, unsigned signal, struct range within);
uint64_t chunk_count_clipped(const struct chunk *chunk, unsigned signal, struct range within);
