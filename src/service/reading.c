#include "service/reading.h"

#include "base/clock.h"
#include "base/memory.h"

#include <inttypes.h>

/* How late a row may be, beyond the time it takes to fill, and how long a drop counts as recent. */
static const double grace_s = 2;

static double age_s(const struct reading *reading, int64_t then_ns)
{
    return then_ns ? fmax(0, (double)(reading->now_ns - then_ns) * 1e-9) : NAN;
}

struct reading *reading_take(struct pipeline *pipeline, const struct history *history)
{
    struct reading *reading = memory_new(1, sizeof(*reading));
    reading->config = pipeline_config(pipeline);
    reading->engine = pipeline->engine;
    reading->history = *history;
    reading->figures = pipeline_figures(pipeline);
    reading->now_ns = clock_monotonic_ns();
    reading->ring_fill = capture_fill(&pipeline->capture);
    reading->ring_bytes = (double)pipeline->capture.n_feeds *
                          (double)pipeline->capture.feeds[0].ring.n_blocks *
                          (double)pipeline->engine->block_bytes;
    reading->write_s = pipeline->outputs.retired_write_s;
    for (unsigned i = 0; i < pipeline->capture.n_feeds; i++)
        reading->capture_s =
            fmax(reading->capture_s, thread_busy_s(&pipeline->capture.feeds[i].thread));
    reading->dispatcher_s = thread_busy_s(&pipeline->dispatcher.thread);
    reading->drain_s = thread_busy_s(&pipeline->drain.thread);
    reading->events = event_log_count(&pipeline->events, &reading->open_events);
    reading->snapshots = snapshots_read(&pipeline->snapshots);
    reading->n_outputs = config_visible_outputs(reading->config);
    for (unsigned i = 0; i < reading->n_outputs; i++) {
        struct writer *writer = pipeline->outputs.current.writers[i];
        struct output_reading *output = &reading->outputs[i];
        *output = (struct output_reading){writer->path, ledger_read(&writer->ledger),
                                          queue_fill(&writer->queue)};
        output->row_age_s = age_s(reading, output->report.newest_ns);
        reading->write_s += output->report.write_s;
    }
    return reading;
}

static int blame_input(const struct reading *reading, struct error *why)
{
    const struct figures *figures = &reading->figures;
    char drops[256] = "";
    counters_list_drops(&figures->counters, drops, sizeof(drops));
    if (!figures->counters.received)
        return error_set(why, "no packets have arrived");
    if (!figures->counters.packets)
        return error_set(why, "packets arrive, but none has been placed yet (dropped: %s)", drops);
    double silence_s = age_s(reading, figures->last_placed_ns);
    return silence_s > grace_s ? error_set(why, "no packet has been placed for %.0f s", silence_s)
                               : 0;
}

static int check_output(const struct reading *reading, const struct output_reading *output,
                        struct error *why)
{
    const struct output_report *report = &output->report;
    double allowed_s = report->row_s + (double)reading->config->compute.latency + grace_s;
    if (report->is_failing)
        return error_set(why, "%s", report->error.text);
    if (age_s(reading, report->dropped_ns) < grace_s)
        return error_set(why, "rows for %s are being dropped", output->path);
    bool is_valid = age_s(reading, report->valid_ns) <= allowed_s;
    /* The unfinished row that a silence flushes is recent, but no sign of life. */
    if (is_valid && reading->figures.n_signals)
        return 0;
    if (blame_input(reading, why) < 0)
        return -1;
    if (is_valid)
        return error_set(why, "the input has fallen silent");
    if (!report->rows)
        return error_set(why, "%s has had no row yet", output->path);
    if (output->row_age_s > allowed_s)
        return error_set(why, "the newest row of %s is %.0f s old", output->path,
                         output->row_age_s);
    return error_set(why, "rows reach %s, but with no valid frame of signal %" PRIu64, output->path,
                     report->stalest_signal);
}

int reading_health(const struct reading *reading, struct error *why)
{
    for (unsigned i = 0; i < reading->n_outputs; i++)
        if (check_output(reading, &reading->outputs[i], why) < 0)
            return -1;
    return 0;
}
