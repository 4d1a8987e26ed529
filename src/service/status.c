#include "service/status.h"

#include "base/json.h"
#include "base/quantity.h"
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

PRINTF_LIKE(3, 4) static void print_line(FILE *out, const char *heading, const char *format, ...)
{
    char line[1400];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    text_defuse(line);
    fprintf(out, "%-9s%s\n", heading, line);
}

static void print_input(const json_t *status, FILE *out)
{
    json_t *counters = json_object_get(status, "counters"),
           *latency = json_object_get(status, "latency_s"), *item;
    if (*json_text_at(status, "format"))
        print_line(out, "input", "%s at %s, %s; sender's clock %+.3g s from this host's",
                   json_text_at(status, "format"),
                   quantity_label(json_number_at(status, "sample_rate_hz"), "S/s", 9).text,
                   quantity_label(json_number_at(status, "bits_per_s"), "bit/s", 4).text,
                   json_number_at(status, "clock_offset_s"));
    print_line(out, "packets", "%.0f placed; dropped: %s", json_number_at(counters, "packets"),
               json_list_drops(json_object_get(counters, "dropped")).text);
    print_line(out, "samples", "%.0f placed, %.0f missing; segments: %.0f",
               json_number_at(counters, "samples"), json_number_at(counters, "samples_missing"),
               json_number_at(status, "segments"));
    print_line(out, "ring", "%.0f%% full", 100 * json_number_at(status, "ring_fill"));
    if (!isnan(json_number_at(latency, "p50")))
        print_line(out, "latency", "%s at the median, %s at the 99th percentile",
                   quantity_label(json_number_at(latency, "p50"), "s", 3).text,
                   quantity_label(json_number_at(latency, "p99"), "s", 3).text);
    size_t i;
    json_array_foreach (json_object_get(status, "signals"), i, item) {
        if (isnan(json_number_at(item, "level_dbfs")))
            print_line(out, "signal", "%.0f: no level", json_number_at(item, "id"));
        else
            print_line(out, "signal", "%.0f: %.1f dBFS, %.3g%% clipped", json_number_at(item, "id"),
                       json_number_at(item, "level_dbfs"), 100 * json_number_at(item, "clipped"));
    }
}

int status_print(const char *json_text, FILE *out, struct error *err)
{
    json_t *status = json_loads(json_text, 0, NULL), *output;
    if (!json_object_get(status, "healthy")) {
        json_decref(status);
        return error_set(err, "the answer is not wirefft's status");
    }
    const char *problem = json_text_at(status, "problem");
    print_line(out, "health", "%s%s", *problem ? "NOT OK: " : "ok", problem);
    print_line(out, "engine", "%s: %s; up %.0f s", json_text_at(status, "backend"),
               json_text_at(status, "engine"), json_number_at(status, "uptime_s"));
    print_input(status, out);
    size_t i;
    json_array_foreach (json_object_get(status, "outputs"), i, output)
        print_line(out, "output", "%s: %.0f rows, %.0f dropped, %.0f errors",
                   json_text_at(output, *json_text_at(output, "file") ? "file" : "path"),
                   json_number_at(output, "rows"), json_number_at(output, "rows_dropped"),
                   json_number_at(output, "errors"));
    json_t *config = json_object_get(status, "config"),
           *snapshots = json_object_get(status, "snapshots");
    if (json_object_get(config, "detect"))
        print_line(out, "events", "%.0f", json_number_at(status, "events"));
    if (json_object_get(config, "snapshot"))
        print_line(out, "snapshot", "%.0f written, %.0f skipped, %.0f errors",
                   json_number_at(snapshots, "written"), json_number_at(snapshots, "skipped"),
                   json_number_at(snapshots, "errors"));
    json_decref(status);
    return 0;
}
