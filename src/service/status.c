#include "service/status.h"

#include "base/json.h"
#include "build_config.h"

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *describe_signals(const struct figures *figures)
{
    json_t *signals = json_array();
    for (const struct level *level = figures->levels; level < figures->levels + figures->n_signals;
         level++)
        json_array_append_new(signals, json_pack("{so so so}", "id", count(level->id), "level_dbfs",
                                                 json_figure(10 * log10(level->power)), "clipped",
                                                 json_figure(level->clipped)));
    return signals;
}

static json_t *describe_output(const struct output_reading *output)
{
    const struct output_report *report = &output->report;
    const struct json_member members[] = {
        {"path", json_text(output->path)},
        {"file", *report->path ? json_text(report->path) : json_null()},
        {"rows", count(report->rows)},
        {"rows_dropped", count(report->rows_dropped)},
        {"files", count(report->files)},
        {"errors", count(report->errors)},
        {"last_error", report->errors ? json_text(report->error.text) : json_null()},
        {"queue_fill", json_figure(output->queue_fill)},
        {"row_age_s", json_figure(output->row_age_s)},
    };
    return json_members(members, COUNT_OF(members));
}

void status_write(const struct reading *reading, FILE *out)
{
    const struct figures *figures = &reading->figures;
    const struct history *history = &reading->history;
    struct error why;
    bool is_healthy = reading_health(reading, &why) == 0;
    json_t *counters = json_counters(&figures->counters), *outputs = json_array(),
           *stages = json_object();
    json_object_set_new(counters, "received", count(figures->counters.received));
    json_object_set_new(counters, "held", count(figures->counters.held));
    for (unsigned i = 0; i < reading->n_outputs; i++)
        json_array_append_new(outputs, describe_output(&reading->outputs[i]));
    for (int stage = 0; stage < STAGES; stage++)
        json_object_set_new(stages, stage_names[stage], json_figure(figures->stage_s[stage]));
    json_object_set_new(stages, "write", json_figure(reading->write_s));

    const struct json_member members[] = {
        {"version", json_string(WIREFFT_VERSION)},
        {"healthy", json_boolean(is_healthy)},
        {"problem", is_healthy ? json_null() : json_text(why.text)},
        {"uptime_s", json_figure((double)(reading->now_ns - history->started_ns) * 1e-9)},
        {"backend", json_string(reading->engine->ops->name)},
        {"engine", json_text(reading->engine->description)},
        {"segments", count(figures->segments)},
        {"format",
         figures->n_signals ? json_string(format_label(figures->format).text) : json_null()},
        {"sample_rate_hz", json_figure(figures->n_signals ? figures->rate_hz : NAN)},
        {"clock_offset_s", json_figure(figures->clock_offset_s)},
        {"bits_per_s", json_figure(8 * (double)history->recent.bytes / history->recent_s)},
        {"counters", counters},
        {"ring_fill", json_figure(reading->ring_fill)},
        {"stage_s", stages},
        {"thread_s",
         json_pack("{so so so}", "capture", json_figure(reading->capture_s), "dispatcher",
                   json_figure(reading->dispatcher_s), "drain", json_figure(reading->drain_s))},
        {"workers", count(reading->engine->n_workers)},
        {"latency_s",
         json_pack("{so so so}", "p50", json_figure(histogram_quantile_s(&figures->latency, 0.5)),
                   "p99", json_figure(histogram_quantile_s(&figures->latency, 0.99)), "p999",
                   json_figure(histogram_quantile_s(&figures->latency, 0.999)))},
        {"signals", describe_signals(figures)},
        {"outputs", outputs},
        {"events", count(reading->events)},
        {"snapshots",
         json_pack("{so so so so}", "written", count(reading->snapshots.written), "skipped",
                   count(reading->snapshots.skipped), "errors", count(reading->snapshots.errors),
                   "newest",
                   reading->snapshots.written ? json_text(reading->snapshots.path) : json_null())},
        {"reloads", count(history->reloads)},
        {"reloads_refused", count(history->reloads_refused)},
        {"config", config_to_json(reading->config)},
    };
    json_t *status = json_members(members, COUNT_OF(members));
    json_dumpf(status, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    fputc('\n', out);
    json_decref(status);
}
