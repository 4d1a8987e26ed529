/* streams.h: the HTTP replies that carry a feed's rows. One that has nothing to send is suspended.
 * Main thread only. */
#pragma once

#include "output/feed.h"

#include <sys/queue.h>

struct MHD_Connection;
struct MHD_Response;

/* A zeroed struct has no streams. */
struct streams {
    LIST_HEAD(, stream) list;
    uint64_t rows_missed; /* by readers that fell behind */
    bool are_ending;      /* each ends once it has sent the rows so far */
    int64_t checked_ns;
};

/* Returns a reply that takes over `reader`, or NULL. */
struct MHD_Response *streams_add(struct streams *streams, struct MHD_Connection *connection,
                                 struct feed_reader *reader);
/* Resumes those that can go on, or whose client has gone. */
void streams_resume(struct streams *streams);
