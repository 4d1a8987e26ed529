#include "output/sidecar.h"

#include "base/clock.h"
#include "base/json.h"
#include "build_config.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1
};

struct sidecar_path sidecar_path(const char *data_path)
{
    struct sidecar_path path;
    snprintf(path.text, sizeof(path.text), "%s.json", data_path);
    return path;
}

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
        {"file", json_text(basename(file->path))},
        {"output", json_text(series->output->path)},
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
        {"inverted", json_boolean(segment->inverted)},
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
    struct sidecar_path final = sidecar_path(file->path), temporary = final;
    text_append(temporary.text, sizeof(temporary.text), ".tmp");
    const char *path = final.text, *draft = temporary.text;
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
    unlink(sidecar_path(data_path).text);
}

bool sidecar_claims(const char *data_path, const char *output_path)
{
    json_t *sidecar = json_load_file(sidecar_path(data_path).text, 0, NULL);
    json_t *file = json_text(basename(data_path)), *output = json_text(output_path);
    bool claims = json_equal(json_object_get(sidecar, "file"), file) &&
                  json_equal(json_object_get(sidecar, "output"), output);
    json_decref(sidecar);
    json_decref(file);
    json_decref(output);
    return claims;
}
