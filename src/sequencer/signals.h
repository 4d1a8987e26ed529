/* signals.h: lists a new segment's signals, and the substreams that carry them. */
#pragma once

#include "sequencer/candidate.h"
#include "sequencer/substream.h"

/* Fills in the signals of `segment`, and each substream's id and n_signals. Returns 1, or -1. If
 * the config needs more signals than there are, sets `err` but returns 0. */
int signals_assign(struct substream_table *table, const struct candidate_set *set,
                   struct segment *segment, struct substream *substreams, struct error *err);
