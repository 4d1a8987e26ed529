/* numbering.h: works out how packets of one size are numbered: by which signal id, and by which of
 * the counters that they have. */
#pragma once

#include "tools/inspect/counters.h"

enum {
    MAX_ID_BYTES = 64
};

struct numbering {
    struct header_field signal; /* has no width if there is one signal */
    unsigned n_ids;
    bool is_shared;               /* the counter rises with every packet, whatever its signal */
    struct counter_guess counter; /* has no step if there is none */
    struct counters_found all;
};

/* Looks for the id in the first `id_bytes`. */
struct numbering numbering_find(struct flow_group group, size_t id_bytes);
/* Returns how many packets do not follow the one before of their signal. */
size_t numbering_misfits(const struct numbering *numbering, struct flow_group group);
