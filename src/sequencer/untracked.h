/* untracked.h: handles the packets of substreams that the running segment does not track. One that
 * keeps sending gets a new segment, if it can join the others. */
#pragma once

#include "sequencer/probation.h"
#include "sequencer/substream_table.h"

struct untracked {
    struct substream_table *table;
    const struct placer *placer;
    struct probation *probation;
    struct counters *counters;

    /* The bits of substreams that are out of step, since the placer was at this tick. */
    int64_t unplaced_bits;
    uint64_t unplaced_tick;
    bool has_warned_of_unwanted;
};

/* Drops the packet, or puts it on probation. Returns whether a new segment is due. */
bool untracked_add(struct untracked *untracked, const struct packet *packet);
