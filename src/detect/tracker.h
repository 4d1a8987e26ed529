/* tracker.h: turns one signal's rows into events. */
#pragma once

#include "detect/sidelobes.h"
#include "output/event.h"

struct event_callbacks {
    void *user;
    /* An event that starts at this sample has lasted detect.min_duration. */
    void (*begin)(void *user, int64_t sample);
    void (*end)(void *user, const struct event *event);
};

/* What the trackers of all signals share. */
struct tracker_setup {
    const struct row_desc *row_desc;
    struct event_callbacks callbacks;
    struct noise noise;
    struct sidelobe_rules rules;
    bool is_hang_in_time; /* rather than in samples, since the sender pauses between records */
    struct patches patches;
    struct track_list scratch;
};

struct tracker {
    struct tracker_setup *setup;
    unsigned signal;
    struct floor floor;
    struct track_list tracks;
    struct moment end; /* of the latest row that had frames */
    bool lacks_floor;  /* it has none yet, or one of a sender that had not started */
    bool *is_unseen;   /* for each channel, if there are any: it has no floor yet */
};

/* These return false if allocation fails. Call the one that frees in either case. */
bool tracker_setup_init(struct tracker_setup *setup, const struct row_desc *row_desc,
                        struct event_callbacks callbacks);
void tracker_setup_free(struct tracker_setup *setup);
bool tracker_init(struct tracker *tracker, struct tracker_setup *setup, unsigned signal);
void tracker_free(struct tracker *tracker);

/* Whether it has no floor, and this row could begin one. */
bool tracker_needs_floor(const struct tracker *tracker, const uint8_t *row);
/* Estimates the floor from these rows, if any has frames. */
void tracker_begin(struct tracker *tracker, const uint8_t *rows, size_t n_rows);
void tracker_add_row(struct tracker *tracker, const uint8_t *row);
/* Ends every event. Those that reach `end_sample` are cut. */
void tracker_finish(struct tracker *tracker, int64_t end_sample);
/* Returns the number of open events, and writes the first `max_events` of them. */
size_t tracker_list_open(const struct tracker *tracker, struct event *events, size_t max_events);
