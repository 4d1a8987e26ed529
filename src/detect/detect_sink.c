#include "detect/detect_sink.h"

#include "base/log.h"
#include "base/memory.h"
#include "detect/detector.h"
#include "detect/floor.h"
#include "output/naming.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One segment's. */
struct shift {
    const struct detect_sink *detect_sink;
    const struct row_desc *row_desc;
    struct detector *detector;
    struct snapshot_request *request; /* it gathers events until the rows have passed its end */
    bool has_failed;
    struct error error;
};

/* Opened for each line, so that the file may be moved away at any time. */
static int append_line(const char *pattern, int64_t time_ns, const char *line, struct error *err)
{
    struct output_file file = {0};
    if (!pattern)
        return 0;
    if (naming_expand(pattern, time_ns, file.path, err) < 0)
        return -1;
    file.fd = open(file.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file.fd < 0)
        return error_set(err, "cannot write %s: %m", file.path);
    file.bytes = lseek(file.fd, 0, SEEK_END);
    int rc = !*line || output_append(&file, line, strlen(line), 1, err) == 1 ? 0 : -1;
    return close(file.fd) < 0 && rc == 0 ? error_set(err, "cannot write %s: %m", file.path) : rc;
}

static void on_begin(void *user, int64_t sample)
{
    struct shift *shift = user;
    const struct snapshot_config *config = &shift->row_desc->config->snapshot;
    if (!shift->request && config->path && config->on_detect &&
        snapshots_may_trigger(shift->detect_sink->snapshots,
                              segment_time_ns(&shift->row_desc->segment, sample)))
        shift->request = snapshot_request_new(shift->row_desc, sample);
}

static void on_end(void *user, const struct event *event)
{
    struct shift *shift = user;
    event_log_add(shift->detect_sink->events, event);
    if (shift->request)
        snapshot_request_annotate(shift->request, event);

    char line[1024] = "";
    json_t *json = event_to_json(event);
    json_dumpb(json, line, sizeof(line) - 2, JSON_REAL_PRECISION(15));
    json_decref(json);
    text_append(line, sizeof(line), "\n");
    if (append_line(shift->row_desc->config->detect.rows.path, event->time_ns, line,
                    &shift->error) < 0)
        shift->has_failed = true;
}

static int detect_begin(struct output_file *file, struct error *err)
{
    struct shift *shift = memory_new(1, sizeof(*shift));
    *shift = (struct shift){
        file->priv, file->row_desc,
        detector_create(file->row_desc, (struct detector_sink){shift, on_begin, on_end})};
    file->state = shift;
    if (!shift->detector)
        return error_set(err, "no memory for the noise floor; set detect.band, or lower fft.size");
    double false_per_s = floor_false_alarms_per_s(file->row_desc);
    if (false_per_s > 1.0 / 60)
        log_repeating(LEVEL_WARNING,
                      "noise alone will make about %.2g events a second; raise "
                      "detect.above_noise_db or detect.integration",
                      false_per_s);
    return append_line(file->row_desc->config->detect.rows.path, file->first.time_ns, "", err);
}

static void send_request(struct shift *shift)
{
    struct event open[MAX_ANNOTATIONS];
    size_t count = detector_list_open(shift->detector, open, COUNT_OF(open));
    for (size_t i = 0; i < MIN(count, COUNT_OF(open)); i++)
        snapshot_request_annotate(shift->request, &open[i]);
    snapshots_request(shift->detect_sink->snapshots, shift->request);
    shift->request = NULL;
}

static int report(struct shift *shift, int64_t needed_from, struct error *err)
{
    struct event open[LOGGED_EVENTS];
    size_t count = shift->detector ? detector_list_open(shift->detector, open, COUNT_OF(open)) : 0;
    event_log_set_open(shift->detect_sink->events, open, count);
    snapshots_set_needed_from(shift->detect_sink->snapshots, shift->row_desc->segment.number,
                              needed_from);
    if (shift->has_failed)
        *err = shift->error;
    return shift->has_failed ? -1 : 0;
}

static int detect_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                        struct error *err)
{
    struct shift *shift = file->state;
    const struct row_desc *row_desc = file->row_desc;
    int64_t passed = 0;
    for (size_t i = 0; i < n_rows && !shift->has_failed; i++, rows += row_desc->layout.bytes) {
        detector_take(shift->detector, rows);
        passed = ((const struct row_head *)rows)->sample + row_desc_step(row_desc);
        if (shift->request && passed >= shift->request->samples.end)
            send_request(shift);
        file->rows++;
    }
    return report(shift,
                  shift->request
                      ? shift->request->samples.begin
                      : snapshot_range(row_desc->config, &row_desc->segment, passed).begin,
                  err);
}

static int detect_end(struct output_file *file, struct error *err)
{
    struct shift *shift = file->state;
    if (shift->detector)
        detector_finish(shift->detector);
    if (shift->request)
        send_request(shift);
    return report(shift, INT64_MAX, err);
}

static void detect_release(struct output_file *file)
{
    struct shift *shift = file->state;
    detector_destroy(shift->detector);
    free(shift);
}

const struct output_ops output_detect = {
    .begin = detect_begin,
    .write = detect_write,
    .end = detect_end,
    .release = detect_release,
};
