/* overload.h: tells an engine that cannot keep up with a live source from one that has stalled for
 * a moment. The ring is there for the second, which must cost no rows. Dispatcher thread only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each level sheds more work. */
enum overload_level {
    OVERLOAD_NONE,
    OVERLOAD_COSTLIEST_SCAN,
    OVERLOAD_ALL_SCANS,
    OVERLOAD_COSTLIEST_OUTPUT,
};

/* Starts zeroed. */
struct overload {
    int64_t marked_ns; /* when `marked_backlog` was seen, or 0 while there is none */
    double marked_backlog;
    bool is_confirmed;
};

struct overload_signs {
    int64_t now_ns;
    int64_t late_ns;  /* how long packets have waited, with the dispatcher at work all that time */
    double ring_fill; /* from 0 to 1 */
    bool is_planning; /* which stalls a GPU now and then */
};

enum overload_level overload_update(struct overload *overload, struct overload_signs signs);
