#include "service/scans.h"

#include "base/json.h"
#include "base/log.h"

#include <stdlib.h>

static json_t *describe(const struct output *output)
{
    struct output_report report = output_report_of(output);
    enum output_state state = output_state_of(output, &report);
    bool has_passed =
        state == OUTPUT_DONE && !output->is_stopped && !report.rows && !report.rows_dropped;
    const char *problem =
        report.is_failing ? report.error.text
        : has_passed
            ? "no frame began within its start and duration, which are in the rows' own time"
            : report.idle_reason.text;
    const struct json_member members[] = {
        {"id", json_integer((json_int_t)output->id)},
        {"path", json_text(output->settings->name)},
        {"state", json_string(output_state_names[state])},
        {"rows", json_integer((json_int_t)report.rows)},
        {"rows_dropped", json_integer((json_int_t)report.rows_dropped)},
        {"file", *report.path ? json_text(report.path) : json_null()},
        {"problem", *problem ? json_text(problem) : json_null()},
    };
    return json_members(members, COUNT_OF(members));
}

void scans_list(const struct pipeline *pipeline, FILE *body)
{
    json_t *list = json_array();
    for (const struct output *output = pipeline->outputs.first; output; output = output->next)
        if (output->id)
            json_array_append_new(list, describe(output));
    json_dumpf(list, body, JSON_INDENT(2));
    fputc('\n', body);
    json_decref(list);
}

static void reply_with(const struct scans *scans, struct request *request, unsigned status,
                       const struct output *output)
{
    json_t *entry = describe(output);
    char *text = json_dumps(entry, JSON_INDENT(2));
    control_reply(scans->control, request, status, text ? text : "{}");
    free(text);
    json_decref(entry);
}

static int request_output(struct pipeline *pipeline, const struct request *request,
                          struct error *err)
{
    size_t length;
    json_error_t why;
    char path[PATH_MAX];
    const char *body = control_argument(request, &length);
    json_t *keys = json_loadb(body, length, JSON_REJECT_DUPLICATES, &why);
    const char *name = json_text_at(keys, "path");
    const struct config *config = NULL, *base = pipeline_config(pipeline);
    int rc = !keys ? error_usage(err, "the body is not JSON: %s, in line %d", why.text, why.line)
             : !*name
                 ? error_usage(err, "the body must be an object of an output's keys, with a path")
                 : path_confine(base, name, path, err);
    if (rc == 0)
        rc = config_load_started(&config, base, keys, path, err);
    if (rc == 0)
        rc = pipeline_request_change(pipeline, config, err);
    config_unref(config);
    json_decref(keys);
    return rc;
}

/* `rc` is as from pipeline_poll_change. */
static void end_start(struct scans *scans, int rc, const struct error *err)
{
    struct request *request = scans->starting;
    const struct outputs *outputs = &scans->pipeline->outputs;
    if (rc > 0)
        return;
    scans->starting = NULL;
    if (rc < 0) {
        log_repeating(LEVEL_WARNING, "an output is refused: %s", err->text);
        control_reply(scans->control, request, 400, err->text);
        return;
    }
    const struct output *output = outputs_find(outputs, outputs->last_id);
    log_info("started output %ju, %s", (uintmax_t)output->id, output->settings->path);
    reply_with(scans, request, 201, output);
}

/* Returns whether the request has been answered. */
static bool serve_stop(const struct scans *scans, struct request *request)
{
    size_t length;
    char *end;
    uint64_t id = strtoull(control_argument(request, &length), &end, 10);
    struct output *output = *end ? NULL : outputs_find(&scans->pipeline->outputs, id);
    if (output && !output->is_stopped)
        pipeline_stop_output(scans->pipeline, output);
    if (output && output->writer)
        return false;
    if (output)
        reply_with(scans, request, 200, output);
    else
        control_reply(scans->control, request, 404,
                      "no output has that id; GET /outputs lists them");
    return true;
}

void scans_poll(struct scans *scans, bool may_start)
{
    struct error err;
    if (scans->starting)
        end_start(scans, pipeline_poll_change(scans->pipeline, &err), &err);
    while (may_start && !scans->starting &&
           (scans->starting = control_next(scans->control, ACTION_START, NULL)))
        end_start(scans, request_output(scans->pipeline, scans->starting, &err) < 0 ? -1 : 1, &err);
    for (struct request *last = NULL, *request;
         (request = control_next(scans->control, ACTION_STOP, last));)
        last = serve_stop(scans, request) ? last : request;
}
