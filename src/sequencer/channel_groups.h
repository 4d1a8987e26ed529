/* channel_groups.h: acquisition's part in channelised input. A channel group is the packets of one
 * signal id and first channel, and is a substream. */
#pragma once

#include "sequencer/candidate.h"
#include "sequencer/substream.h"

/* Gives the segment its channels, with the block that the reference's packets show. */
int channel_groups_describe(const struct substream_table *table, const struct estimate *reference,
                            struct segment *segment, struct error *err);
/* Rejects the candidates whose blocks are not the reference's. At the start of a file it fails
 * instead. */
int channel_groups_check(const struct substream_table *table, struct candidate_set *set,
                         bool is_first, struct error *err);
/* Makes the substreams of the segment's signals, and lists them after those. */
int channel_groups_assign(const struct substream_table *table, const struct candidate_set *set,
                          struct segment *segment, struct substream *substreams, struct error *err);
