/* event.h: an event (a burst of power that the detector found), and a log of the latest events. */
#pragma once

#include "base/thread.h"

#include <jansson.h>

struct event {
    uint64_t signal; /* the signal's id */
    uint32_t segment;
    int64_t sample, samples; /* start of the first row within the segment, and length of all rows */
    int64_t time_ns;
    double duration_s;
    double low_hz, high_hz; /* the outer edges of its bins */
    double peak_hz, peak_db, snr_db;
    double power_db, occupied_hz; /* NaN while it is open */
    bool is_cut; /* ended by detect.max_duration or the segment's end, while still present */
};

json_t *event_to_json(const struct event *event);

enum {
    LOGGED_EVENTS = 1024,
    LOGGED_OPEN_EVENTS = 32,
};

/* The events whose lines could not be written. */
struct lost_lines {
    uint64_t count;
    int64_t last_ns; /* monotonic */
    struct error error;
};

/* Any thread may use the log. An event is "open" while it is still in progress. */
struct event_log {
    struct monitor monitor;
    uint64_t count; /* events that have ended */
    struct event latest[LOGGED_EVENTS];
    struct lost_lines lost;
    size_t n_open;
    struct event open[LOGGED_OPEN_EVENTS]; /* the first of the open events */
};

void event_log_init(struct event_log *log);
void event_log_destroy(struct event_log *log);
void event_log_add(struct event_log *log, const struct event *event);
void event_log_add_lost(struct event_log *log, const struct error *err);
struct lost_lines event_log_lost(struct event_log *log);
/* Replaces the open events. There are `count`, and `open` holds at most the first
 * LOGGED_OPEN_EVENTS. */
void event_log_set_open(struct event_log *log, const struct event *open, size_t count);
/* Returns the number of events that have ended, and sets `n_open` to the number still open. */
uint64_t event_log_count(struct event_log *log, size_t *n_open);
/* Returns a new array: the open events, marked "open", then the latest `count` of those that have
 * ended, newest first. */
json_t *event_log_newest(struct event_log *log, uint64_t count);
/* Returns the body of GET /events: up to `most` that ended after the first `after`, as far as they
 * are kept, and the open ones. */
json_t *event_log_after(struct event_log *log, uint64_t after, uint64_t most);
