/* samples.h: a take's samples as a SigMF data file holds them: the signals in turn, I before Q, and
 * silence in the gaps. Formats that SigMF lacks are widened to the same values over full scale. */
#pragma once

#include "snapshot/dump.h"

struct format samples_stored_format(struct format sent);
/* `count` samples of every signal, from the take's sample `first` on. */
void samples_store(const struct dump *dump, int64_t first, size_t count, uint8_t *out);
