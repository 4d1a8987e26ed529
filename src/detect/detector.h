/* detector.h: finds events in rows of power. An event is a group of hot bins (bins above the
 * detection threshold) that are neighbours in frequency and time. An event is open until it ends.
 * The detector does no I/O and reads no clock. */
#pragma once

#include "output/event.h"
#include "output/row_desc.h"

struct detector;

struct detector_callbacks {
    void *user;
    void (*begin)(void *user, int64_t sample); /* `sample` starts the event's first row */
    void (*end)(void *user, const struct event *event);
};

/* Returns NULL if the noise floors cannot be allocated. `row_desc` must outlive the detector. */
struct detector *detector_create(const struct row_desc *row_desc,
                                 struct detector_callbacks callbacks);
/* Accepts NULL. */
void detector_destroy(struct detector *detector);
/* Processes one row. Rows must come in order, but some may be missing. */
void detector_add_row(struct detector *detector, const uint8_t *row);
/* Ends every open event. */
void detector_finish(struct detector *detector);
/* Returns the number of open events, and writes the current state of the first `max_events` to
 * `events`. */
size_t detector_list_open(const struct detector *detector, struct event *events, size_t max_events);
