#include "service/routes.h"

#include "base/clock.h"
#include "base/json.h"
#include "output/feed.h"
#include "service/metrics.h"
#include "service/page.h"
#include "service/scans.h"
#include "service/status_json.h"
#include "service/view.h"

#include <stdlib.h>

enum {
    /* Viewers may use 1 / VIEWER_SHARE of the main thread's time, since that thread must also feed
     * the watchdog. */
    VIEWER_SHARE = 4,
};

static const int64_t viewer_burst_ns = NS_PER_S;

static unsigned serve_collected(const struct routes_context *context, FILE *body,
                                void (*write)(const struct status *, FILE *))
{
    struct status *status = status_collect(context->pipeline, context->history);
    write(status, body);
    free(status);
    return 200;
}

static unsigned serve_metrics(void *user, const struct query *query, FILE *body)
{
    return serve_collected(user, body, metrics_write);
}

static unsigned serve_status(void *user, const struct query *query, FILE *body)
{
    return serve_collected(user, body, status_json_write);
}

static unsigned serve_outputs(void *user, const struct query *query, FILE *body)
{
    const struct routes_context *context = user;
    scans_list(context->pipeline, body);
    return 200;
}

int routes_health(const struct routes_context *context, struct error *why)
{
    struct status *status = status_collect(context->pipeline, context->history);
    int rc = status_health(status, why);
    free(status);
    return rc;
}

static unsigned serve_health(void *user, const struct query *query, FILE *body)
{
    struct error why;
    bool is_healthy = routes_health(user, &why) == 0;
    json_t *text = json_text(is_healthy ? "ok" : why.text);
    fprintf(body, "%s\n", json_string_value(text));
    json_decref(text);
    return is_healthy ? 200 : 503;
}

/* `describe` is told when viewers have had their share, and then leaves out the levels. */
static unsigned serve_view(struct routes_context *context, const struct query *query, FILE *body,
                           size_t digits,
                           json_t *(*describe)(struct pipeline *, const struct query *, bool))
{
    int64_t begun_ns = clock_monotonic_ns();
    context->throttled_until_ns = MAX(context->throttled_until_ns, begun_ns - viewer_burst_ns);
    bool is_throttled = context->throttled_until_ns > begun_ns;
    json_t *answer = describe(context->pipeline, query, is_throttled);
    json_object_set_new(answer, "run", json_sprintf("%jd", (intmax_t)context->history->started_ns));
    char *text = json_dumps(answer, JSON_COMPACT | JSON_REAL_PRECISION(digits));
    fputs(text ? text : "{}", body);
    free(text);
    json_decref(answer);
    if (!is_throttled)
        context->throttled_until_ns += VIEWER_SHARE * (clock_monotonic_ns() - begun_ns);
    return 200;
}

static json_t *describe_events(struct pipeline *pipeline, const struct query *query,
                               bool is_throttled)
{
    return event_log_after(&pipeline->events, control_query_count(query, "after", 0),
                           is_throttled ? 32 : LOGGED_EVENTS);
}

static unsigned serve_events(void *user, const struct query *query, FILE *body)
{
    return serve_view(user, query, body, 15, describe_events);
}

static unsigned serve_spectrum(void *user, const struct query *query, FILE *body)
{
    return serve_view(user, query, body, 17, view_describe_rows);
}

static unsigned serve_trace(void *user, const struct query *query, FILE *body)
{
    return serve_view(user, query, body, 17, view_describe_trace);
}

/* Returns the running output http:NAME, or with NULL for a name the first such after `output`. */
static const struct output *find_feed(const struct output *output, const char *name)
{
    while (output && !(output->writer && output->writer->target.ops == &output_feed &&
                       (!name || strcmp(output->settings->path + strlen(FEED_SCHEME), name) == 0)))
        output = output->next;
    return output;
}

static struct feed_reader *open_rows(void *user, const char *name)
{
    struct pipeline *pipeline = ((struct routes_context *)user)->pipeline;
    const struct output *output = find_feed(pipeline->outputs.first, name);
    return output ? feed_open_reader(output->writer->target.priv, &pipeline->main_wakeup) : NULL;
}

static unsigned refuse_rows(void *user, const struct query *query, FILE *body)
{
    const struct output *output = ((struct routes_context *)user)->pipeline->outputs.first;
    if (find_feed(output, control_query_name(query))) {
        fprintf(body, "this output has %d readers, which is the most\n", MAX_FEED_READERS);
        return 503;
    }
    fputs("no running output is http: with that name", body);
    for (const char *joint = "; try"; (output = find_feed(output, NULL));
         output = output->next, joint = ",")
        fprintf(body, "%s /rows/%s", joint, output->settings->path + strlen(FEED_SCHEME));
    fputc('\n', body);
    return 404;
}

static unsigned serve_file(const char *name, FILE *body)
{
    const struct page_file *file = page_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    fputs(file->name ? file->text : "", body);
    return file->name ? 200 : 404;
}

static unsigned serve_html(void *user, const struct query *query, FILE *body)
{
    return serve_file("index.html", body);
}

static unsigned serve_css(void *user, const struct query *query, FILE *body)
{
    return serve_file("page.css", body);
}

static unsigned serve_script(void *user, const struct query *query, FILE *body)
{
    return serve_file(control_query_name(query), body);
}

const struct route routes[] = {
    {"/", "text/html; charset=utf-8", serve_html},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", serve_metrics},
    {"/status", "application/json", serve_status},
    {"/health", "text/plain; charset=utf-8", serve_health},
    {"/outputs", "application/json", serve_outputs},
    {"/events", "application/json", serve_events},
    {"/rows/", "text/plain; charset=utf-8", refuse_rows, open_rows},
    {"/spectrum", "application/json", serve_spectrum},
    {"/trace", "application/json", serve_trace},
    {"/page.css", "text/css; charset=utf-8", serve_css},
    {"/scripts/", "text/javascript; charset=utf-8", serve_script},
    {0},
};
