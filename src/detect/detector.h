/* detector.h: merges hot bins, over neighbouring bins and rows, into events. No I/O and no clock.
 */
#pragma once

#include "output/event.h"
#include "output/row_desc.h"

struct detector;

struct detector_sink {
    void *user;
    void (*begin)(void *user, int64_t sample); /* of a row in which an event begins */
    void (*end)(void *user, const struct event *event);
};

/* NULL if memory is refused. The series must outlive it. */
struct detector *detector_create(const struct row_desc *row_desc, struct detector_sink sink);
/* Accepts NULL. */
void detector_destroy(struct detector *detector);
/* Rows in order. Some may be left out. */
void detector_take(struct detector *detector, const uint8_t *row);
/* Ends every event. */
void detector_finish(struct detector *detector);
/* Returns how many events go on, having described the first `most` as they stand. */
size_t detector_list_open(const struct detector *detector, struct event *events, size_t most);
