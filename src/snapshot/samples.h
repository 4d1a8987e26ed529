/* samples.h: converts a dump's samples to the layout of a SigMF data file: signals interleaved, I
 * before Q, and silence in the gaps. A format that SigMF lacks is widened, and each value keeps its
 * fraction of full scale. */
#pragma once

#include "snapshot/dump.h"

struct format samples_stored_format(struct format sent);
/* Writes `count` samples of every signal to `out`, starting at the dump's sample `first`. */
void samples_store(const struct dump *dump, int64_t first, size_t count, uint8_t *out);
