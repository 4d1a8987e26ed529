/* candidate.h: the substreams that acquisition has seen, each of which may or may not join the
 * segment. */
#pragma once

#include "sequencer/estimate.h"

struct candidate {
    struct estimate estimate; /* `agreeing` is 0 if the candidate is rejected */
    struct substream_entry *entry;
    size_t *orders;      /* each packet's place in the queue */
    int64_t start;       /* bits from the reference's lowest packet to this candidate's */
    bool is_out_of_step; /* it is listed, but missing until its clock agrees with the others' */
};

struct candidate_set {
    struct candidate items[4 * MAX_SUBSTREAMS];
    size_t count;
    const struct candidate *reference; /* the one that the others must match */
};
