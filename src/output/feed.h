/* feed.h: the http: output. It keeps its latest rows for the readers of GET /rows/NAME, and never
 * waits for one: a reader that falls behind skips rows. These functions are for the main thread. */
#pragma once

#include "base/wakeup.h"
#include "output/output.h"

#define FEED_SCHEME "http:"

enum {
    MAX_FEED_READERS = 32,
    FEED_ENDED = -1,
};

/* The `priv` of such an output's writer. */
struct feed;
struct feed_reader;

/* Returns a reader of the rows from the next one on, or NULL if the feed has too many. `wakeup` is
 * signalled for rows that a reader waits for. */
struct feed_reader *feed_open_reader(struct feed *feed, const struct wakeup *wakeup);
void feed_close_reader(struct feed_reader *reader);
/* Whether feed_read would return anything but 0. */
bool feed_is_ready(struct feed_reader *reader);
/* Gives the next bytes, in the form of the output `-`, and adds the rows that it skipped to
 * `missed`. Returns how many, 0 if there are none yet, or FEED_ENDED once the row type has changed
 * or the output has ended. */
ssize_t feed_read(struct feed_reader *reader, uint8_t *buffer, size_t bytes, uint64_t *missed);
