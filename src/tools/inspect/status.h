/* status.h: tells a sender's packets of samples from its other packets, such as status reports. */
#pragma once

#include "tools/inspect/numbering.h"

enum {
    MAX_PROPOSED_MATCHES = 3
};

struct status_guess {
    unsigned n_matches;
    struct header_match matches[MAX_PROPOSED_MATCHES];
    size_t n_unmatched; /* of those, how many the matches let through */
    size_t n_alike;     /* how many seem to hold samples even so */
    size_t n_counted;   /* and how many take a count of their own from the counter */
};

/* Returns those of a flow's packets that have the usual size and hold samples, and sets `numbering`
 * to theirs. The caller frees `items`. */
struct flow_group status_find_data(struct flow_group flow, struct numbering *numbering);
/* Finds constants in the first `header_bytes` of `data` that the flow's other packets lack. No byte
 * of `reserved` is taken, since it may change in time. */
struct status_guess status_find_matches(struct flow_group flow, struct flow_group data,
                                        const struct numbering *numbering,
                                        struct header_field reserved, size_t header_bytes);
