/* opening.h: decides from a segment's first packets which lanes it has and where each begins. */
#pragma once

#include "placement/held.h"
#include "placement/lane.h"
#include "placement/roster.h"

struct opening {
    /* The question. */
    struct roster *roster;
    const struct held_queue *waiting;
    struct counting counting;
    size_t length;         /* packets of one lane that belong to the opening */
    size_t least_agreeing; /* packets that make a lane */
    bool is_first_segment, is_live, has_arrivals;
    bool has_newcomer; /* the segment begins where the other lanes were cut */
    uint32_t newcomer;

    /* The answer. */
    struct segment *segment;
    struct lane *lanes;
    int64_t lag_bits; /* how far the leading lane may run ahead before the others are given up */
    size_t examined;  /* packets at the front of `waiting` that were looked at */
};

/* Returns 1 with the lanes open, 0 if those packets make no segment, or -1. */
int opening_resolve(struct opening *opening, struct error *err);
