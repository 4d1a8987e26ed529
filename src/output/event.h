/* event.h: something that detection has found, and the log of the latest such things. */
#pragma once

#include "base/thread.h"

#include <jansson.h>

struct event {
    uint64_t signal; /* its id */
    uint32_t segment;
    int64_t sample, samples; /* of the segment: where its first row starts, and its rows' length */
    int64_t time_ns;
    double duration_s;
    double low_hz, high_hz; /* the outer edges of its bins */
    double peak_hz, peak_db, snr_db;
    bool is_cut; /* by detect.max_duration or the segment's end, with the signal still there */
};

json_t *event_to_json(const struct event *event);

enum {
    LOGGED_EVENTS = 32
};

/* Any thread. */
struct event_log {
    struct monitor monitor;
    uint64_t count; /* that have ended */
    struct event latest[LOGGED_EVENTS];
    size_t n_open;
    struct event open[LOGGED_EVENTS]; /* the first of them */
};

void event_log_init(struct event_log *log);
void event_log_destroy(struct event_log *log);
void event_log_add(struct event_log *log, const struct event *event);
/* `open` holds the first LOGGED_EVENTS of the `count` that go on. */
void event_log_set_open(struct event_log *log, const struct event *open, size_t count);
uint64_t event_log_count(struct event_log *log, size_t *n_open);
/* Newest first, beginning with those that go on, which are marked "open". */
json_t *event_log_to_json(struct event_log *log);
