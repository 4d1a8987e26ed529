/* describe.h: keeps each substream's context (rate, format, tuning) up to date from context
 * packets, metadata and headers, and says when a change needs a new segment. */
#pragma once

#include "sequencer/substream.h"
#include "sequencer/substream_table.h"

struct context_effect {
    /* Set if the context was not applied, because it must wait behind queued packets. */
    bool must_queue;
    const char *change; /* what changed, or NULL */
};

/* Applies a context or metadata packet to its substream's entry. */
struct context_effect describe_apply(struct substream_table *table, struct substream_entry *entry,
                                     const struct packet *packet);
/* Whether a context packet was reordered behind a newer one. */
bool describe_is_stale(const struct substream *substream, const struct substream_entry *entry,
                       const struct packet *packet);
/* Returns where a context packet takes effect: at its timestamp if that lies within the window
 * ahead, else at `end`, the end of the samples so far. */
int64_t describe_change_position(const struct substream *substream, const struct packet *packet,
                                 int64_t end);
/* Repacks a data packet's payload into `out` if its substream has unused bits between samples. */
void describe_repack(struct substream_table *table, struct packet *packet, uint8_t *out);
