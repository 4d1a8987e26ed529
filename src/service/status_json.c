#include "service/status_json.h"

#include "base/json.h"
#include "build_config.h"

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *describe_signals(const struct pipeline_stats *stats)
{
    json_t *signals = json_array();
    for (const struct level *level = stats->levels; level < stats->levels + stats->n_signals;
         level++)
        json_array_append_new(signals, json_pack("{so so so}", "id", count(level->id), "level_dbfs",
                                                 json_real_or_null(10 * log10(level->power)),
                                                 "clipped", json_real_or_null(level->clipped)));
    return signals;
}

static json_t *describe_output(const struct output_status *output)
{
    const struct output_report *report = &output->report;
    const struct json_member members[] = {
        {"path", json_text(output->path)},
        {"state", json_string(output_state_names[output->state])},
        {"file", *report->path ? json_text(report->path) : json_null()},
        {"rows", count(report->rows)},
        {"rows_dropped", count(report->rows_dropped)},
        {"files", count(report->files)},
        {"errors", count(report->errors)},
        {"last_error", report->errors ? json_text(report->error.text) : json_null()},
        {"queue_fill", json_real_or_null(output->queue_fill)},
        {"row_age_s", json_real_or_null(output->row_age_s)},
    };
    return json_members(members, COUNT_OF(members));
}

void status_json_write(const struct status *status, FILE *out)
{
    const struct pipeline_stats *stats = &status->stats;
    const struct history *history = &status->history;
    struct error why;
    bool is_healthy = status_health(status, &why) == 0;
    json_t *counters = json_counters(&stats->counters), *outputs = json_array(),
           *stages = json_object();
    json_object_set_new(counters, "received", count(stats->counters.received));
    json_object_set_new(counters, "held", count(stats->counters.held));
    for (unsigned i = 0; i < status->n_outputs; i++)
        json_array_append_new(outputs, describe_output(&status->outputs[i]));
    for (int stage = 0; stage < STAGES; stage++)
        json_object_set_new(stages, stage_names[stage], json_real_or_null(stats->stage_s[stage]));
    json_object_set_new(stages, "write", json_real_or_null(status->write_s));

    const struct json_member members[] = {
        {"version", json_string(WIREFFT_VERSION)},
        {"healthy", json_boolean(is_healthy)},
        {"problem", is_healthy ? json_null() : json_text(why.text)},
        {"uptime_s", json_real_or_null((double)(status->now_ns - history->started_ns) * 1e-9)},
        {"backend", json_string(status->engine->ops->name)},
        {"engine", json_text(status->engine->description)},
        {"segments", count(stats->segments)},
        {"format", stats->n_signals ? json_string(format_label(stats->format).text) : json_null()},
        {"sample_rate_hz", json_real_or_null(stats->n_signals ? stats->rate_hz : NAN)},
        {"measured_rate_hz",
         json_real_or_null(stats->measured_rate_hz > 0 ? stats->measured_rate_hz : NAN)},
        {"clock_offset_s", json_real_or_null(stats->clock_offset_s)},
        {"bits_per_s", json_real_or_null(8 * (double)history->recent.bytes / history->recent_s)},
        {"missing_share", json_real_or_null(counters_missing_share(&history->recent))},
        {"counters", counters},
        {"ring_fill", json_real_or_null(status->ring_fill)},
        {"stage_s", stages},
        {"thread_s", json_pack("{so so so}", "capture", json_real_or_null(status->capture_s),
                               "dispatcher", json_real_or_null(status->dispatcher_s), "drain",
                               json_real_or_null(status->drain_s))},
        {"workers", count(status->engine->n_workers)},
        {"latency_s",
         json_pack("{so so so}", "p50",
                   json_real_or_null(histogram_quantile_s(&stats->latency, 0.5)), "p99",
                   json_real_or_null(histogram_quantile_s(&stats->latency, 0.99)), "p999",
                   json_real_or_null(histogram_quantile_s(&stats->latency, 0.999)))},
        {"signals", describe_signals(stats)},
        {"outputs", outputs},
        {"events", count(status->events)},
        {"events_unwritten", count(status->lost_lines.count)},
        {"snapshots",
         json_pack("{so so so so}", "written", count(status->snapshots.written), "skipped",
                   count(status->snapshots.skipped), "errors", count(status->snapshots.errors),
                   "newest",
                   status->snapshots.written ? json_text(status->snapshots.path) : json_null())},
        {"reloads", count(history->reloads)},
        {"reloads_refused", count(history->reloads_refused)},
        {"config", config_to_json(status->config)},
    };
    json_t *root = json_members(members, COUNT_OF(members));
    json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    fputc('\n', out);
    json_decref(root);
}
