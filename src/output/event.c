#include "output/event.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *event_to_json(const struct event *event)
{
    const struct json_member members[] = {
        {"start_time", json_string(clock_label_utc(event->time_ns).text)},
        {"time_ns", json_integer(event->time_ns)},
        {"duration_s", json_real_or_null(event->duration_s)},
        {"centre_hz", json_real_or_null((event->low_hz + event->high_hz) / 2)},
        {"bandwidth_hz", json_real_or_null(event->high_hz - event->low_hz)},
        {"peak_hz", json_real_or_null(event->peak_hz)},
        {"peak_db", json_real_or_null(round(100 * event->peak_db) / 100)},
        {"snr_db", json_real_or_null(round(100 * event->snr_db) / 100)},
        {"power_db", json_real_or_null(round(100 * event->power_db) / 100)},
        {"occupied_hz", json_real_or_null(round(1000 * event->occupied_hz) / 1000)},
        {"signal", json_integer((json_int_t)event->signal)},
        {"segment", json_integer(event->segment)},
        {"sample", json_integer(event->sample)},
        {"cut", json_boolean(event->is_cut)},
    };
    return json_members(members, COUNT_OF(members));
}

void event_log_init(struct event_log *log)
{
    monitor_init(&log->monitor);
}

void event_log_destroy(struct event_log *log)
{
    monitor_destroy(&log->monitor);
}

void event_log_add(struct event_log *log, const struct event *event)
{
    monitor_enter(&log->monitor);
    log->latest[log->count++ % LOGGED_EVENTS] = *event;
    monitor_leave(&log->monitor);
}

void event_log_add_lost(struct event_log *log, const struct error *err)
{
    monitor_enter(&log->monitor);
    log->lost = (struct lost_lines){log->lost.count + 1, clock_monotonic_ns(), *err};
    monitor_leave(&log->monitor);
}

struct lost_lines event_log_lost(struct event_log *log)
{
    monitor_enter(&log->monitor);
    struct lost_lines lost = log->lost;
    monitor_leave(&log->monitor);
    return lost;
}

void event_log_set_open(struct event_log *log, const struct event *open, size_t count)
{
    monitor_enter(&log->monitor);
    log->n_open = count;
    memcpy(log->open, open, MIN(count, LOGGED_OPEN_EVENTS) * sizeof(*open));
    monitor_leave(&log->monitor);
}

uint64_t event_log_count(struct event_log *log, size_t *n_open)
{
    monitor_enter(&log->monitor);
    uint64_t count = log->count;
    *n_open = log->n_open;
    monitor_leave(&log->monitor);
    return count;
}

static json_t *list_open(const struct event_log *log)
{
    json_t *events = json_array();
    for (size_t i = 0; i < MIN(log->n_open, LOGGED_OPEN_EVENTS); i++) {
        json_t *event = event_to_json(&log->open[i]);
        json_object_set_new(event, "open", json_true());
        json_array_append_new(events, event);
    }
    return events;
}

json_t *event_log_newest(struct event_log *log, uint64_t count)
{
    monitor_enter(&log->monitor);
    json_t *events = list_open(log);
    for (uint64_t back = 1; back <= MIN(log->count, MIN(count, LOGGED_EVENTS)); back++)
        json_array_append_new(events,
                              event_to_json(&log->latest[(log->count - back) % LOGGED_EVENTS]));
    monitor_leave(&log->monitor);
    return events;
}

/* The events are copied first, so that the detector does not wait while they become JSON. */
json_t *event_log_after(struct event_log *log, uint64_t after, uint64_t most)
{
    struct event *copies = memory_new(LOGGED_EVENTS, sizeof(*copies));
    monitor_enter(&log->monitor);
    uint64_t first = MAX(MIN(after, log->count), log->count - MIN(log->count, LOGGED_EVENTS)),
             next = MIN(log->count, first + most);
    for (uint64_t number = first; number < next; number++)
        copies[number - first] = log->latest[number % LOGGED_EVENTS];
    json_t *open = list_open(log), *events = json_array();
    monitor_leave(&log->monitor);
    for (uint64_t i = 0; i < next - first; i++)
        json_array_append_new(events, event_to_json(&copies[i]));
    free(copies);
    return json_pack("{sI sI so so}", "next", (json_int_t)next, "missed",
                     (json_int_t)(first - MIN(after, first)), "events", events, "open", open);
}
