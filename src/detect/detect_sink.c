#include "detect/detect_sink.h"

#include "base/log.h"
#include "base/memory.h"
#include "detect/detector.h"
#include "output/naming.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The state of detection during one segment. */
struct detect_state {
    const struct detect_sink *detect_sink;
    const struct row_desc *row_desc;
    struct detector *detector;
    /* A snapshot request not yet sent, or NULL. Events are added to it as annotations until the
     * rows reach the end of its sample range. */
    struct snapshot_request *request;
    int64_t end_sample; /* of the latest row that the detector has looked at */
    bool has_failed;
    struct error error;
};

/* Opens the event file anew for each line, so that the file may be moved away at any time. */
static int append_line(const char *pattern, int64_t time_ns, uint64_t signal, const char *line,
                       struct error *err)
{
    struct output_file file = {0};
    if (!pattern)
        return 0;
    if (naming_expand(pattern, time_ns, signal, file.path, err) < 0)
        return -1;
    file.fd = open(file.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file.fd < 0)
        return error_set(err, "cannot write %s: %m", file.path);
    file.bytes = lseek(file.fd, 0, SEEK_END);
    int rc = !*line || output_append(&file, line, strlen(line), 1, err) == 1 ? 0 : -1;
    return close(file.fd) < 0 && rc == 0 ? error_set(err, "cannot write %s: %m", file.path) : rc;
}

/* Returns the earliest sample at which an event that has yet to begin can take a snapshot. */
static int64_t earliest_trigger(const struct detect_state *state)
{
    const struct row_desc *row_desc = state->row_desc;
    int64_t step = row_desc_step(row_desc);
    return state->end_sample + step -
           detector_begin_lag(row_desc->config, row_desc->segment.rate_hz, step);
}

static void on_begin(void *user, int64_t sample)
{
    struct detect_state *state = user;
    const struct snapshot_config *config = &state->row_desc->config->snapshot;
    sample = MAX(sample, earliest_trigger(state));
    if (!state->request && config->path && config->on_detect &&
        snapshots_may_trigger(state->detect_sink->snapshots,
                              segment_time_ns(&state->row_desc->segment, sample)))
        state->request = snapshot_request_new(state->row_desc, sample);
}

static void on_end(void *user, const struct event *event)
{
    struct detect_state *state = user;
    event_log_add(state->detect_sink->events, event);
    if (state->request)
        snapshot_request_annotate(state->request, state->row_desc, *event);

    char line[1024] = "";
    json_t *json = event_to_json(event);
    json_dumpb(json, line, sizeof(line) - 2, JSON_REAL_PRECISION(15));
    json_decref(json);
    text_append(line, sizeof(line), "\n");
    if (append_line(state->row_desc->config->detect.rows.path, event->time_ns, event->signal, line,
                    &state->error) == 0)
        return;
    event_log_add_lost(state->detect_sink->events, &state->error);
    if (state->detect_sink->is_live)
        log_repeating(LEVEL_ERROR, "%s; an event's line is lost", state->error.text);
    else
        state->has_failed = true;
}

static void send_snapshot_request(struct detect_state *state)
{
    struct event open[MAX_ANNOTATIONS];
    size_t count = detector_list_open(state->detector, open, COUNT_OF(open));
    for (size_t i = 0; i < MIN(count, COUNT_OF(open)); i++)
        snapshot_request_annotate(state->request, state->row_desc, open[i]);
    snapshots_request(state->detect_sink->snapshots, state->request);
    state->request = NULL;
}

static void on_row_done(void *user, int64_t end_sample)
{
    struct detect_state *state = user;
    state->end_sample = end_sample;
    if (state->request && end_sample * state->row_desc->decimation >= state->request->samples.end)
        send_snapshot_request(state);
}

static void warn_of_settings(const struct detect_state *state)
{
    double false_per_s = detector_noise(state->detector)->false_per_s;
    if (false_per_s > 1.0 / 60)
        log_repeating(LEVEL_WARNING,
                      "noise alone will make about %.2g events a second; raise "
                      "detect.above_noise_db or detect.integration",
                      false_per_s);
    if (!detector_can_find(state->detector))
        log_repeating(LEVEL_WARNING,
                      "nothing can be detected, since every bin lies outside detect.mask or within "
                      "detect.ignore; they take true frequencies, not offsets");
}

static int detect_begin(struct output_file *file, struct error *err)
{
    struct detect_state *state = memory_new(1, sizeof(*state));
    *state = (struct detect_state){
        file->priv, file->row_desc,
        detector_create(file->row_desc,
                        (struct detector_callbacks){{state, on_begin, on_end}, on_row_done}),
        .end_sample = file->first.sample};
    file->state = state;
    if (!state->detector)
        return error_set(err, "no memory for the noise floor; set detect.band, or lower fft.size");
    warn_of_settings(state);
    /* A live run goes on detecting without its file, for the metrics, the page and snapshots. */
    if (append_line(file->row_desc->config->detect.rows.path, file->first.time_ns,
                    file->row_desc->segment.signals[0].id, "", err) == 0)
        return 0;
    if (!state->detect_sink->is_live)
        return -1;
    log_repeating(LEVEL_ERROR, "%s", err->text);
    return 0;
}

/* Publishes the open events, and the oldest sample that a snapshot may still need. Returns -1 if
 * writing an event has failed. */
static int publish_state(struct detect_state *state, int64_t needed_from, struct error *err)
{
    struct event open[LOGGED_OPEN_EVENTS];
    size_t count = state->detector ? detector_list_open(state->detector, open, COUNT_OF(open)) : 0;
    event_log_set_open(state->detect_sink->events, open, count);
    snapshots_set_needed_from(state->detect_sink->snapshots, state->row_desc->segment.number,
                              needed_from);
    if (state->has_failed)
        *err = state->error;
    return state->has_failed ? -1 : 0;
}

static int detect_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                        struct error *err)
{
    struct detect_state *state = file->state;
    const struct row_desc *row_desc = file->row_desc;
    for (size_t i = 0; i < n_rows && !state->has_failed; i++, file->rows++)
        detector_add_row(state->detector, rows + i * row_desc->layout.bytes);
    return publish_state(state,
                         state->request
                             ? state->request->samples.begin
                             : snapshot_range(row_desc->config, &row_desc->input,
                                              earliest_trigger(state) * row_desc->decimation)
                                   .begin,
                         err);
}

static int detect_end(struct output_file *file, struct error *err)
{
    struct detect_state *state = file->state;
    if (state->detector)
        detector_finish(state->detector);
    if (state->request)
        send_snapshot_request(state);
    return publish_state(state, INT64_MAX, err);
}

static void detect_release(struct output_file *file)
{
    struct detect_state *state = file->state;
    detector_destroy(state->detector);
    free(state);
}

const struct output_ops output_detect = {
    .begin = detect_begin,
    .write = detect_write,
    .end = detect_end,
    .release = detect_release,
};
