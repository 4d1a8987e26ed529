/* acquire.h: acquisition, which works out from a segment's first packets which substreams the
 * segment has and where each of them begins. */
#pragma once

#include "sequencer/held.h"
#include "sequencer/placer.h"
#include "sequencer/timebase.h"

struct acquire {
    /* Inputs. */
    struct substream_table *table;
    struct timebase *timebase;
    const struct held_queue *queue;
    size_t max_packets;  /* of each substream to read */
    bool reads_all;      /* read on for the others once a substream has that many */
    size_t min_agreeing; /* packets that must be in sequence for a substream to be accepted */
    bool follows_silence;
    /* If set, the segment starts where the other substreams stopped, however early the packets of
     * `new_substream` are. */
    bool has_new_substream;
    uint32_t new_substream;

    /* Outputs. */
    struct segment *segment;
    struct substream *substreams;
    struct lag_limits lag;
    size_t examined;    /* packets at the front of `queue` that were read */
    bool lacks_signals; /* the packets are sound, but `err` says that the config needs more */
};

/* Returns 1 with the segment described and its substreams open, 0 if the packets form no segment,
 * or -1 on error. */
int acquire_resolve(struct acquire *acquire, struct error *err);
