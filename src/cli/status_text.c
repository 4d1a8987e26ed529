#include "cli/status_text.h"

#include "base/json.h"
#include "base/quantity.h"

#include <math.h>

#define print_line(out, ...) text_print_line(out, 9, __VA_ARGS__)

static void print_input(const json_t *status, FILE *out)
{
    json_t *counters = json_object_get(status, "counters"),
           *latency = json_object_get(status, "latency_s"), *item;
    char clock[64] = "";
    if (json_is_number(json_object_get(status, "clock_offset_s")))
        text_append(clock, sizeof(clock), "; sender's clock %+.3g s from this host's",
                    json_number_at(status, "clock_offset_s"));
    if (*json_text_at(status, "format"))
        print_line(out, "input", "%s at %s, %s%s", json_text_at(status, "format"),
                   quantity_label(json_number_at(status, "sample_rate_hz"), "S/s", 9).text,
                   quantity_label(json_number_at(status, "bits_per_s"), "bit/s", 4).text, clock);
    if (json_number_at(status, "measured_rate_hz") > 0)
        print_line(out, "measured", "%s",
                   quantity_label(json_number_at(status, "measured_rate_hz"), "S/s", 5).text);
    print_line(out, "packets", "%.0f placed; dropped: %s", json_number_at(counters, "packets"),
               json_list_drops(json_object_get(counters, "dropped")).text);
    print_line(out, "samples", "%.0f placed, %.0f missing; segments: %.0f",
               json_number_at(counters, "samples"), json_number_at(counters, "samples_missing"),
               json_number_at(status, "segments"));
    print_line(out, "ring", "%.0f%% full (the input buffer)",
               100 * json_number_at(status, "ring_fill"));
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

int status_text_print(const char *json, FILE *out, struct error *err)
{
    json_t *status = json_loads(json, 0, NULL), *output;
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
        print_line(out, "output", "%s: %.0f rows, %.0f dropped, %.0f errors; %s",
                   json_text_at(output, *json_text_at(output, "file") ? "file" : "path"),
                   json_number_at(output, "rows"), json_number_at(output, "rows_dropped"),
                   json_number_at(output, "errors"), json_text_at(output, "state"));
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
