#include "output/sidecar.h"

#include "base/clock.h"
#include "base/json.h"
#include "build_config.h"

#include <stdio.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1
};

static json_t *describe(const struct output_file *file, const struct counters *counters,
                        bool is_closed)
{
    const struct series *series = file->series;
    const struct segment *segment = &series->segment;
    json_t *ids = json_array(), *frequencies = json_array(), *calibration = json_array();
    for (unsigned i = 0; i < segment->n_signals; i++) {
        json_array_append_new(ids, json_integer((json_int_t)segment->signals[i].id));
        json_array_append_new(frequencies, json_real(series_first_frequency_hz(series, i)));
        json_array_append_new(calibration, json_real(series_calibration_db(series, i)));
    }
    struct counters own = counters_since(counters, &file->counted_before);

    const struct json_member members[] = {
        {"format_version", json_integer(FORMAT_VERSION)},
        {"writer", json_string("wirefft " WIREFFT_VERSION)},
        {"closed", json_boolean(is_closed)},
        {"rows", json_integer((json_int_t)file->rows)},
        {"products", json_products(series->layout.products)},
        {"signals", ids},
        {"first_frequency_hz", frequencies},
        {"bin_width_hz", json_real(series_bin_width_hz(series))},
        {"bins", json_integer(series->layout.bins)},
        {"noise_bandwidth_hz", json_real(series->noise_bandwidth_hz)},
        {"unit", json_string(series_unit(series))},
        {"calibration_db", calibration},
        {"sample_rate_hz", json_real((double)segment->rate_hz)},
        {"format", json_string(format_label(segment->format).text)},
        {"hop", json_integer(series->hop)},
        {"average", json_integer((json_int_t)series->average)},
        {"segment", json_integer(segment->number)},
        {"segment_reason", json_string(segment->reason)},
        {"start_time", json_string(clock_label_utc(file->first.time_ns).text)},
        {"time_source", json_string(segment->time_source)},
        {"backend", json_string(series->backend)},
        {"counters", json_counters(&own)},
        {"config", config_to_json(series->config)},
    };
    return json_members(members, COUNT_OF(members));
}

int sidecar_write(const struct output_file *file, const struct output_ops *ops,
                  const struct counters *counters, bool is_closed, struct error *err)
{
    char path[PATH_MAX + 16], draft[PATH_MAX + 16];
    snprintf(path, sizeof(path), "%s.json", file->path);
    snprintf(draft, sizeof(draft), "%s.json.tmp", file->path);
    json_t *sidecar = describe(file, counters, is_closed);
    ops->describe(file, sidecar);

    FILE *stream = fopen(draft, "we");
    bool ok =
        stream && json_dumpf(sidecar, stream, JSON_INDENT(2)) == 0 && fputc('\n', stream) != EOF;
    ok = stream && fclose(stream) == 0 && ok && rename(draft, path) == 0;
    if (!ok) {
        error_describe(err, false, "cannot write %s: %m", path);
        unlink(draft);
    }
    json_decref(sidecar);
    return ok ? 0 : -1;
}

void sidecar_remove(const char *data_path)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof(path), "%s.json", data_path);
    unlink(path);
}
