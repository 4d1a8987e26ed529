/* wraps.h: explains where a counter goes back: it wraps before its bytes are full, or it restarts
 * with each second. */
#pragma once

#include "tools/inspect/numbering.h"

struct wrap_guess {
    uint64_t first;              /* the counter's lowest value */
    struct header_field seconds; /* has no width if there is none */
    double second_ticks;         /* the counter's ticks in a second, if one was seen to end */
    bool may_be_short;           /* nothing shows that no packet was lost at a second's end */
    size_t n_unexplained;        /* places at which it goes back for another reason */
};

/* May narrow the counter's field. `packet_s` is the time between a signal's packets, or 0. */
struct wrap_guess wraps_explain(struct flow_group data, struct numbering *numbering,
                                double packet_s);
