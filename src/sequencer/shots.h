/* shots.h: gives a count to triggered records that have only a time, a packet each. Records count
 * in order of time, and packets of several signals with one time share a count. A live record
 * cannot wait for an earlier one, which may never come, so there they count in order of arrival. */
#pragma once

#include "sequencer/held.h"
#include "sequencer/setup.h"

enum {
    REMEMBERED_SHOTS = 4096
};

struct shots {
    const struct sequencer_setup *setup;
    struct counters *counters;
    bool is_used;
    struct held_queue queue; /* in order of time */
    size_t n_due;            /* of those, how many need not wait for more */
    struct held *current;    /* the one last given out */
    uint64_t first, next;    /* the counts in `recent` */
    struct shot {
        uint64_t ticks;
        uint32_t substream, fingerprint; /* of its first packet */
    } recent[REMEMBERED_SHOTS];
};

void shots_open(struct shots *shots, const struct sequencer_setup *setup, struct counters *counters,
                struct held_pool *pool);
void shots_close(struct shots *shots);

/* Takes a data packet whose count is its time. Returns true if it now has a count, and false if it
 * was held or dropped. */
bool shots_add(struct shots *shots, struct packet *packet);
/* Returns the next held packet that is due, with its count, or NULL. It is valid until the next
 * call. With `is_final` all are due. */
const struct packet *shots_next(struct shots *shots, bool is_final);
