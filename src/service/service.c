#include "service/service.h"

#include "base/clock.h"
#include "base/log.h"
#include "service/signals.h"
#include "service/summary.h"

#include <systemd/sd-daemon.h>
#include <unistd.h>

static const int64_t report_period_ns = 500 * NS_PER_MS;

static int start(struct pipeline *pipeline, const struct config *config, struct error *err)
{
    if (pipeline_identify(pipeline, config, err) < 0)
        return -1;
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (naming_check(config, &config->outputs[i], err) < 0)
            return -1;
    if (pipeline_size(pipeline, err) < 0)
        return -1;
    signals_route(&pipeline->attention);
    return pipeline_start(pipeline, err);
}

static void watch(struct pipeline *pipeline, const struct config *config, int64_t started_ns)
{
    bool is_timed = pipeline->capture.is_live && config->duration;
    int64_t stop_ns = is_timed ? started_ns + (int64_t)(config->duration * 1e9L) : INT64_MAX;
    int64_t reported_ns = started_ns;
    struct figures before = {0};

    while (!pipeline_has_finished(pipeline)) {
        int64_t now_ns = clock_monotonic_ns();
        if (signals_stop_asked() || now_ns >= stop_ns) {
            pipeline_stop(pipeline);
            stop_ns = INT64_MAX;
        }
        if (now_ns - reported_ns >= report_period_ns) {
            struct figures figures = pipeline_figures(pipeline);
            char text[160];
            summary_progress(text, sizeof(text), &figures, &before,
                             (double)(now_ns - reported_ns) * 1e-9);
            if (isatty(STDERR_FILENO))
                log_progress(text);
            before = figures;
            reported_ns = now_ns;
        }
        bell_wait(&pipeline->attention, MIN(reported_ns + report_period_ns, stop_ns) - now_ns);
    }
}

int service_run(const struct config *config, struct error *err)
{
    signals_install();
    struct pipeline *pipeline = pipeline_create();
    int rc = start(pipeline, config, err);
    if (rc == 0) {
        int64_t started_ns = clock_monotonic_ns();
        sd_notify(0, "READY=1");
        watch(pipeline, config, started_ns);
        sd_notify(0, "STOPPING=1");
        rc = pipeline_join(pipeline, err);
        summary_print(pipeline, (double)(clock_monotonic_ns() - started_ns) * 1e-9);
        /* Being told to stop is no failure, even for a daemon whose sender never came. */
        if (rc == 0 && summary_require_frames(pipeline, err) < 0) {
            if (signals_stop_asked())
                log_warning("%s", err->text);
            else
                rc = -1;
        }
    }
    signals_route(NULL);
    pipeline_destroy(pipeline);
    return rc;
}
