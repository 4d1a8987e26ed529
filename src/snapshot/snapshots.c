#include "snapshot/snapshots.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <stdlib.h>

void snapshots_init(struct snapshots *snapshots)
{
    monitor_init(&snapshots->monitor);
}

static void free_take(struct take *take)
{
    if (!take)
        return;
    for (unsigned lane = 0; lane < MAX_LANES; lane++)
        ranges_free(&take->gaps[lane]);
    series_unref(take->series);
    free(take->request);
    free(take);
}

void snapshots_answer(struct snapshots *snapshots, bool is_good, const char *text)
{
    monitor_enter(&snapshots->monitor);
    snapshots->has_answer = true;
    snapshots->is_answer_good = is_good;
    *snapshots->answer = '\0';
    text_append(snapshots->answer, sizeof(snapshots->answer), "%s", text);
    monitor_leave(&snapshots->monitor);
    bell_ring(snapshots->attention);
}

static void write_take(struct snapshots *snapshots, struct take *take)
{
    char path[PATH_MAX];
    struct error err;
    bool is_good = album_add(&snapshots->album, take, path, &err) == 0;
    if (!is_good)
        log_repeating(LEVEL_ERROR, "a snapshot is lost: %s", err.text);

    monitor_enter(&snapshots->monitor);
    struct snapshot_report *report = &snapshots->report;
    *(is_good ? &report->written : &report->errors) += 1;
    if (is_good) {
        *report->path = '\0';
        text_append(report->path, sizeof(report->path), "%s", path);
    } else {
        report->error = err;
    }
    bool is_spent = take->lanes != snapshots->buffer;
    snapshots->take = NULL;
    snapshots->is_fetched = false;
    monitor_leave_changed(&snapshots->monitor);

    if (take->request->is_asked)
        snapshots_answer(snapshots, is_good, is_good ? path : err.text);
    if (is_spent)
        snapshots->pinner.unpin(snapshots->pinner.user, take->lanes, take->buffer_bytes);
    free_take(take);
}

static void *run_writer(void *argument)
{
    struct snapshots *snapshots = argument;
    for (;;) {
        monitor_enter(&snapshots->monitor);
        while (!snapshots->is_fetched && !snapshots->is_closed)
            monitor_wait(&snapshots->monitor);
        struct take *take = snapshots->is_fetched ? snapshots->take : NULL;
        monitor_leave(&snapshots->monitor);
        if (!take)
            return NULL;
        write_take(snapshots, take);
    }
}

int snapshots_start(struct snapshots *snapshots, const struct config *config, struct pinner pinner,
                    const struct bell *attention, struct error *err)
{
    snapshots->pinner = pinner;
    snapshots->attention = attention;
    snapshots->holdoff_s = config->snapshot.holdoff;
    if (!config->snapshot.path)
        return 0;
    if (album_open(&snapshots->album, config, err) < 0)
        return -1;
    return thread_start(&snapshots->thread, "snapshots", run_writer, snapshots, err);
}

int snapshots_finish(struct snapshots *snapshots, bool is_live, struct error *err)
{
    monitor_enter(&snapshots->monitor);
    snapshots->is_closed = true;
    monitor_leave_changed(&snapshots->monitor);
    if (thread_join_within(&snapshots->thread, is_live ? 60 * NS_PER_S : INT64_MAX / 4))
        return 0;
    return error_set(err, "writing the last snapshot has stalled");
}

/* With the monitor held. */
static struct snapshot_request *pop_request(struct snapshots *snapshots)
{
    struct snapshot_request *request = snapshots->requests;
    snapshots->requests = request->next;
    return request;
}

void snapshots_destroy(struct snapshots *snapshots)
{
    while (snapshots->requests)
        free(pop_request(snapshots));
    free_take(snapshots->take);
    if (snapshots->buffer)
        snapshots->pinner.unpin(snapshots->pinner.user, snapshots->buffer, snapshots->buffer_bytes);
    album_close(&snapshots->album);
    monitor_destroy(&snapshots->monitor);
}

struct snapshot_report snapshots_read(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    struct snapshot_report report = snapshots->report;
    monitor_leave(&snapshots->monitor);
    return report;
}

void snapshots_ask(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    snapshots->is_asking = true;
    snapshots->has_answer = false;
    monitor_leave(&snapshots->monitor);
}

int snapshots_poll(struct snapshots *snapshots, struct error *answer)
{
    monitor_enter(&snapshots->monitor);
    int rc = !snapshots->has_answer ? 1 : snapshots->is_answer_good ? 0 : -1;
    error_describe(answer, false, "%s", snapshots->answer);
    monitor_leave(&snapshots->monitor);
    return rc;
}

struct range snapshots_reach(const struct config *config, const struct segment *segment,
                             int64_t trigger)
{
    return (struct range){trigger - llroundl(config->snapshot.before * segment->rate_hz),
                          trigger + llroundl(config->snapshot.after * segment->rate_hz)};
}

struct snapshot_request *snapshots_new_request(const struct series *series, int64_t trigger)
{
    struct snapshot_request *request = memory_new(1, sizeof(*request));
    request->segment = series->segment.number;
    request->trigger = trigger;
    request->samples = snapshots_reach(series->config, &series->segment, trigger);
    return request;
}

void snapshots_annotate(struct snapshot_request *request, const struct event *event)
{
    if (request->n_events < MOST_ANNOTATIONS && event->sample < request->samples.end &&
        event->sample + event->samples > request->samples.begin)
        request->events[request->n_events++] = *event;
}

void snapshots_request(struct snapshots *snapshots, struct snapshot_request *request)
{
    monitor_enter(&snapshots->monitor);
    struct snapshot_request **link = &snapshots->requests;
    while (*link)
        link = &(*link)->next;
    *link = request;
    monitor_leave_changed(&snapshots->monitor);
}

bool snapshots_may_trigger(struct snapshots *snapshots, int64_t time_ns)
{
    monitor_enter(&snapshots->monitor);
    /* A sender's clock may start again from zero. */
    long double since_s = ((long double)time_ns - snapshots->trigger_ns) / NS_PER_S;
    bool may = !snapshots->has_triggered || since_s < 0 || since_s >= snapshots->holdoff_s;
    snapshots->has_triggered = true;
    snapshots->trigger_ns = may ? time_ns : snapshots->trigger_ns;
    monitor_leave(&snapshots->monitor);
    return may;
}

void snapshots_set_needed_from(struct snapshots *snapshots, uint32_t segment, int64_t sample)
{
    monitor_enter(&snapshots->monitor);
    snapshots->watched_segment = segment;
    snapshots->needed_from = MAX(sample, 0);
    monitor_leave_changed(&snapshots->monitor);
}

size_t snapshots_growth(const struct snapshots *snapshots, size_t bytes)
{
    return bytes > snapshots->buffer_bytes ? bytes : 0;
}

bool snapshots_provide(struct snapshots *snapshots, size_t bytes)
{
    if (!snapshots_growth(snapshots, bytes))
        return true;
    const struct pinner *pinner = &snapshots->pinner;
    uint8_t *buffer = pinner->pin(pinner->user, bytes), *old = snapshots->buffer;
    size_t old_bytes = snapshots->buffer_bytes;
    if (!buffer)
        return false;
    monitor_enter(&snapshots->monitor);
    bool is_in_use = snapshots->take && snapshots->take->lanes == old;
    snapshots->buffer = buffer;
    snapshots->buffer_bytes = bytes;
    monitor_leave(&snapshots->monitor);
    if (old && !is_in_use)
        pinner->unpin(pinner->user, old, old_bytes);
    return true;
}

bool snapshots_take_asking(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    bool is_asking = snapshots->is_asking;
    snapshots->is_asking = false;
    monitor_leave(&snapshots->monitor);
    return is_asking;
}

int64_t snapshots_needed_from(struct snapshots *snapshots, uint32_t segment)
{
    monitor_enter(&snapshots->monitor);
    int64_t sample = snapshots->watched_segment == segment ? snapshots->needed_from : 0;
    monitor_leave(&snapshots->monitor);
    return sample;
}

struct snapshot_request *snapshots_first_request(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    struct snapshot_request *request = snapshots->requests;
    monitor_leave(&snapshots->monitor);
    return request;
}

void snapshots_skip(struct snapshots *snapshots, const char *reason)
{
    monitor_enter(&snapshots->monitor);
    struct snapshot_request *request = pop_request(snapshots);
    snapshots->report.skipped++;
    monitor_leave(&snapshots->monitor);
    log_repeating(LEVEL_WARNING, "a snapshot is skipped: %s", reason);
    if (request->is_asked)
        snapshots_answer(snapshots, false, reason);
    free(request);
}

bool snapshots_is_busy(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    bool is_busy = snapshots->take;
    monitor_leave(&snapshots->monitor);
    return is_busy;
}

void snapshots_begin_take(struct snapshots *snapshots, struct take *take)
{
    monitor_enter(&snapshots->monitor);
    pop_request(snapshots);
    take->lanes = snapshots->buffer;
    take->buffer_bytes = snapshots->buffer_bytes;
    snapshots->take = take;
    monitor_leave(&snapshots->monitor);
}

void snapshots_wait(struct snapshots *snapshots, int64_t timeout_ns)
{
    monitor_enter(&snapshots->monitor);
    monitor_wait_for(&snapshots->monitor, timeout_ns);
    monitor_leave(&snapshots->monitor);
}

void snapshots_fetched(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    snapshots->is_fetched = true;
    monitor_leave_changed(&snapshots->monitor);
}
