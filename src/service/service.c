#include "service/service.h"

#include "base/clock.h"
#include "base/log.h"
#include "service/control.h"
#include "service/diagnosis.h"
#include "service/interrupts.h"
#include "service/notify.h"
#include "service/routes.h"
#include "service/scans.h"
#include "service/summary.h"
#include "service/watchdog.h"
#include "slice/manifest.h"

#include <stdlib.h>
#include <unistd.h>

static const int64_t report_period_ns = 500 * NS_PER_MS;
/* How often an output that is closing its file is looked at. */
static const int64_t reap_period_ns = 10 * NS_PER_MS;
/* How long a daemon's exit waits for the log to be read. */
static const int64_t last_messages_ns = 2 * NS_PER_S;

struct service {
    const struct config_request *request;
    struct pipeline *pipeline;
    struct control *control;
    struct history history;
    struct routes_context context;
    struct scans scans;
    struct watchdog watchdog;
    bool is_reloading, is_snapshot_pending, is_stopping;

    int64_t reported_ns;
    struct counters reported;
    struct log_limit drop_limits[DROP_CAUSES];
};

static int start(struct service *service, const struct config *config, struct error *err)
{
    struct pipeline *pipeline = service->pipeline;
    if (pipeline_identify(pipeline, config, err) < 0 || manifests_begin(pipeline, err) < 0)
        return -1;
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (path_check(config, &config->outputs[i], err) < 0)
            return -1;
    interrupts_set_wakeup(&pipeline->main_wakeup);
    service->context = (struct routes_context){pipeline, &service->history};
    if (control_open(&service->control, config, routes, &service->context, err) < 0 ||
        pipeline_size(pipeline, err) < 0)
        return -1;
    service->scans = (struct scans){pipeline, service->control};
    log_info("engine %s: %s%s%s", pipeline->engine->ops->name, pipeline->engine->description,
             *pipeline->why_not_cuda.text ? "; no GPU is used because " : "",
             pipeline->why_not_cuda.text);
    return pipeline_start(pipeline, err);
}

/* Reports a reload's result. `rc` is 1 while the reload is pending, 0 on success and -1 on
 * failure. */
static void end_reload(struct service *service, int rc, const char *outcome, struct error *err)
{
    service->is_reloading = rc > 0;
    if (rc > 0)
        return;
    if (rc < 0)
        error_prefix(err, "not reloaded, and nothing has changed");
    *(rc < 0 ? &service->history.reloads_refused : &service->history.reloads) += 1;
    log_repeating(rc < 0 ? LEVEL_ERROR : LEVEL_INFO, "%s", rc < 0 ? err->text : outcome);
    if (!service->is_stopping)
        notify_ready();
    control_answer(service->control, ACTION_RELOAD,
                   rc == 0      ? 200
                   : err->usage ? 400
                                : 500,
                   rc < 0 ? err->text : outcome);
}

static void poll_reload(struct service *service)
{
    struct error err;
    if (service->is_reloading)
        end_reload(service, pipeline_poll_change(service->pipeline, &err), "reloaded", &err);
    if (service->is_reloading || service->is_stopping || service->scans.starting)
        return;
    bool is_signalled = interrupts_take_reload();
    if (!control_accept(service->control, ACTION_RELOAD) && !is_signalled)
        return;

    notify_reloading();
    const struct config *config = NULL;
    struct config_request request = *service->request;
    request.is_channelised = pipeline_config(service->pipeline)->input.is_channelised &&
                             !pipeline_config(service->pipeline)->input.channels.count;
    int rc = config_load(&config, &request, &err);
    if (rc == 0)
        rc = config_compare(pipeline_config(service->pipeline), config, &err);
    if (rc > 0 && pipeline_request_change(service->pipeline, config, &err) < 0)
        rc = -1;
    config_unref(config);
    end_reload(service, rc, "reloaded; the config is as it was", &err);
}

static void end_snapshot(struct service *service)
{
    struct error answer;
    int rc =
        service->is_snapshot_pending ? snapshots_poll(&service->pipeline->snapshots, &answer) : 1;
    if (rc > 0)
        return;
    service->is_snapshot_pending = false;
    control_answer(service->control, ACTION_SNAPSHOT, rc == 0 ? 200 : 503, answer.text);
}

static void poll_snapshot(struct service *service)
{
    end_snapshot(service);
    if (service->is_snapshot_pending || !control_accept(service->control, ACTION_SNAPSHOT))
        return;
    service->is_snapshot_pending = pipeline_request_snapshot(service->pipeline);
    if (!service->is_snapshot_pending)
        control_answer(service->control, ACTION_SNAPSHOT, 400,
                       "this run takes no snapshots; set snapshot.path and restart it");
}

static void log_drops(struct service *service)
{
    const struct counters *recent = &service->history.recent;
    /* To keep out a sender's status packets is what header.match is for. */
    bool expects_foreign = service->pipeline->capture.config->input.header.n_matches &&
                           recent->dropped[DROP_FOREIGN] <= recent->packets;
    for (int cause = 0; cause < DROP_CAUSES; cause++)
        if (recent->dropped[cause] && !(cause == DROP_FOREIGN && expects_foreign))
            log_limited(&service->drop_limits[cause], LEVEL_WARNING,
                        "%ju packets dropped as %s: %s", (uintmax_t)recent->dropped[cause],
                        drop_causes[cause].name, drop_causes[cause].advice);
}

static void report(struct service *service, int64_t now_ns)
{
    struct history *history = &service->history;
    struct counters counters = pipeline_stats(service->pipeline).counters;
    history->recent = counters_since(&counters, &service->reported);
    history->recent_s = (double)(now_ns - service->reported_ns) * 1e-9;
    service->reported = counters;
    service->reported_ns = now_ns;

    if (service->pipeline->capture.is_live)
        log_drops(service);
    if (watchdog_check(&service->watchdog, service->pipeline, history->recent_s))
        notify_watchdog();
    log_flush();

    char text[1200];
    struct error why;
    summary_progress(text, sizeof(text), &counters, &history->recent, history->recent_s);
    if (isatty(STDERR_FILENO))
        log_progress(text);
    if (counters.received && routes_health(&service->context, &why) < 0)
        text_append(text, sizeof(text), "; unhealthy: %s", why.text);
    if (!service->is_stopping)
        notify_status(text);
}

static void main_loop(struct service *service)
{
    struct pipeline *pipeline = service->pipeline;
    long double duration = pipeline->capture.is_live ? pipeline_config(pipeline)->duration : 0;
    int64_t period_ns = notify_watchdog_period_ns(report_period_ns);
    int64_t stop_ns =
        duration > 0 ? service->history.started_ns + (int64_t)(duration * 1e9L) : INT64_MAX;

    while (!pipeline_has_finished(pipeline)) {
        int64_t now_ns = clock_monotonic_ns();
        if (!service->is_stopping && (interrupts_stop_requested() || now_ns >= stop_ns)) {
            service->is_stopping = true;
            stop_ns = INT64_MAX;
            notify_stopping();
            pipeline_stop(pipeline);
        }
        if (now_ns - service->reported_ns >= period_ns)
            report(service, now_ns);
        control_serve(service->control);
        service->history.rows_missed = control_rows_missed(service->control);
        scans_poll(&service->scans, false);
        poll_reload(service);
        scans_poll(&service->scans, !service->is_reloading && !service->is_stopping);
        poll_snapshot(service);
        int64_t timeout_ns = MIN(service->reported_ns + period_ns, stop_ns) - clock_monotonic_ns();
        if (pipeline_reap(pipeline) || control_next(service->control, ACTION_STOP, NULL))
            timeout_ns = MIN(timeout_ns, reap_period_ns);
        wakeup_wait_for_input(&pipeline->main_wakeup, control_fd(service->control), timeout_ns);
    }
}

static int finish(struct service *service, struct error *err)
{
    struct pipeline *pipeline = service->pipeline;
    if (!service->is_stopping)
        notify_stopping();
    int rc = pipeline_join(pipeline, err);
    end_snapshot(service);
    summary_print(pipeline, (double)(clock_monotonic_ns() - service->history.started_ns) * 1e-9);
    /* A slice in which no row starts still counts as finished. */
    struct slice slice = pipeline_config(pipeline)->slice;
    if (rc == 0 && slice.count && (interrupts_stop_requested() || pipeline_has_given_up(pipeline)))
        return error_set(err, "the slice was stopped before its end; run it again");
    if (rc == 0 && slice.count &&
        (pipeline_stats(pipeline).segments || slice.index + 1 < slice.count))
        return manifests_finish(pipeline, err);
    if (rc < 0 || diagnosis_require_rows(pipeline, err) == 0)
        return rc;
    /* A stop signal is not a failure, even if no packet ever arrived. */
    if (!interrupts_stop_requested())
        return -1;
    log_warning("%s", err->text);
    return 0;
}

int service_run(const struct config_request *request, struct error *err)
{
    const struct config *config;
    interrupts_install(true);
    if (config_load(&config, request, err) < 0)
        return -1;
    struct service service = {.request = request, .pipeline = pipeline_create()};
    /* A log that nobody reads must hold up neither the pipeline nor the control socket. */
    log_set_deadline(0);
    struct startup startup;
    notify_begin_startup(&startup);
    int rc = start(&service, config, err);
    notify_end_startup(&startup);
    config_unref(config);

    if (rc == 0) {
        service.history.started_ns = service.reported_ns = clock_monotonic_ns();
        notify_ready();
        main_loop(&service);
        rc = finish(&service, err);
    }
    control_close(service.control);
    interrupts_set_wakeup(NULL);
    bool must_exit_soon = service.pipeline->capture.is_live || interrupts_stop_requested();
    log_set_deadline(must_exit_soon ? clock_monotonic_ns() + last_messages_ns : INT64_MAX);
    if (service.pipeline->is_abandoned)
        pipeline_exit(err);
    pipeline_destroy(service.pipeline);
    return rc;
}
