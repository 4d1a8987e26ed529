/* acquire.h: decides from a segment's first packets which lanes it has and where each begins. */
#pragma once

#include "sequencer/held.h"
#include "sequencer/substream.h"
#include "sequencer/substream_table.h"

struct acquire {
    /* The question. */
    struct table *table;
    const struct held_queue *acquire_queue;
    struct counting counting;
    size_t length;       /* packets of one lane that belong to the opening */
    size_t min_agreeing; /* packets that make a lane */
    bool is_first_segment, is_live, has_arrivals;
    bool has_new_substream; /* the segment begins where the other lanes were cut */
    uint32_t new_substream;

    /* The answer. */
    struct segment *segment;
    struct substream *substreams;
    int64_t lag_bits; /* how far the leading lane may run ahead before the others are given up */
    size_t examined;  /* packets at the front of `waiting` that were looked at */
};

/* Returns 1 with the lanes open, 0 if those packets make no segment, or -1. */
int acquire_resolve(struct acquire *acquire, struct error *err);
