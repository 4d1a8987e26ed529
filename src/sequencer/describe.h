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

/* Updates `context` by a packet of any kind that describes samples. */
void describe_read(const struct substream_table *table, const struct packet *packet,
                   struct context *context);
/* Applies a context or metadata packet to its substream's entry. */
struct context_effect describe_apply(struct substream_table *table, struct substream_entry *entry,
                                     const struct packet *packet);
/* Whether a context packet was reordered behind a newer one. */
bool describe_is_stale(const struct substream *substream, const struct substream_entry *entry,
                       const struct packet *packet);
/* Returns where a context packet takes effect: at its timestamp if that lies within the window
 * ahead of `lead_end`, else at the end of its substream's samples so far. */
int64_t describe_change_position(const struct substream *substream, const struct packet *packet,
                                 int64_t lead_end);
/* Makes a data packet what its context says that it is. A repacked payload goes into `out`. */
void describe_convert(struct substream_table *table, struct packet *packet, uint8_t *out);
