/* detector.h: finds events in the rows of one segment. It holds back the first rows, to learn the
 * floor from them. It does no I/O and reads no clock. */
#pragma once

#include "detect/tracker.h"

struct detector;

struct detector_callbacks {
    struct event_callbacks events;
    /* It has looked at the row that ends at this sample. */
    void (*row_done)(void *user, int64_t end_sample);
};

/* Returns how many rows it holds back at most, given the bytes of input in one. */
size_t detector_first_rows(const struct config *config, double row_input_bytes);
/* Returns how many samples before a row's end an event can start that begins in that row. */
int64_t detector_begin_lag(const struct config *config, long double rate_hz, int64_t row_samples);

/* Returns NULL if its memory cannot be allocated. `row_desc` must outlive the detector. */
struct detector *detector_create(const struct row_desc *row_desc,
                                 struct detector_callbacks callbacks);
/* Accepts NULL. */
void detector_destroy(struct detector *detector);
const struct noise *detector_noise(const struct detector *detector);
/* Whether any bin of any signal lies where events may be found. */
bool detector_can_find(const struct detector *detector);
/* Rows must come in order, but some may be missing. */
void detector_add_row(struct detector *detector, const uint8_t *row);
/* Ends every open event. */
void detector_finish(struct detector *detector);
/* Returns the number of open events, and writes the current state of the first `max_events` to
 * `events`. */
size_t detector_list_open(const struct detector *detector, struct event *events, size_t max_events);
