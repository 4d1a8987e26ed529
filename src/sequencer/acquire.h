/* acquire.h: acquisition, which works out from a segment's first packets which substreams the
 * segment has and where each of them begins. */
#pragma once

#include "sequencer/held.h"
#include "sequencer/substream.h"
#include "sequencer/substream_table.h"

struct acquire {
    /* Inputs. */
    struct substream_table *table;
    const struct held_queue *queue;
    struct counting counting;
    size_t max_packets;  /* stop reading the queue once a substream has this many packets */
    size_t min_agreeing; /* packets that must be in sequence for a substream to be accepted */
    bool is_first_segment, is_live, has_arrival_times;
    /* If set, the segment starts where the other substreams stopped, however early the packets of
     * `new_substream` are. */
    bool has_new_substream;
    uint32_t new_substream;

    /* Outputs. */
    struct segment *segment;
    struct substream *substreams;
    int64_t lag_bits; /* how far a substream may lag the leader before its bits count as lost */
    size_t examined;  /* packets at the front of `queue` that were read */
};

/* Returns 1 with the segment described and its substreams open, 0 if the packets form no segment,
 * or -1 on error. */
int acquire_resolve(struct acquire *acquire, struct error *err);
