#include "output/sidecar.h"

#include "base/clock.h"
#include "base/json.h"
#include "build_config.h"
#include "output/json_file.h"
#include "output/sigmf_meta.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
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

static int64_t run_ns;

__attribute__((constructor)) static void record_start_time(void)
{
    run_ns = clock_utc_ns();
}

int64_t sidecar_run_ns(void)
{
    return run_ns;
}

static void describe_samples(const struct row_desc *row_desc, json_t *sidecar)
{
    json_t *frequencies = json_array();
    for (unsigned i = 0; i < row_desc->segment.n_signals; i++)
        json_array_append_new(frequencies, json_real(row_desc->segment.signals[i].frequency_hz));
    json_object_set_new(sidecar, "frequency_hz", frequencies);
    json_object_set_new(sidecar, "format",
                        json_string(format_label(row_desc->layout.iq_format).text));
}

json_t *sidecar_describe(const struct output_file *file, const struct output_ops *ops)
{
    const struct row_desc *row_desc = file->row_desc;
    const struct segment *segment = &row_desc->segment;
    json_t *ids = json_array(), *frequencies = json_array(), *calibration = json_array();
    for (unsigned i = 0; i < segment->n_signals; i++) {
        json_array_append_new(ids, json_integer((json_int_t)segment->signals[i].id));
        json_array_append_new(frequencies, json_real(row_desc_first_frequency_hz(row_desc, i)));
        json_array_append_new(calibration, json_real(row_desc_calibration_db(row_desc, i)));
    }
    struct counters file_counters = counters_since(&file->counted, &file->counted_before);

    const struct json_member members[] = {
        {"format_version", json_integer(FORMAT_VERSION)},
        {"writer", json_string("wirefft " WIREFFT_VERSION)},
        {"run_ns", json_integer(run_ns)},
        {"file", json_text(basename(file->path))},
        {"output", json_text(row_desc->output->path)},
        {"closed", json_false()},
        {"rows", json_integer((json_int_t)file->rows)},
        {"bytes", json_integer(file->bytes)},
        {"products", json_products(row_desc->layout.products)},
        {"signals", ids},
        {"first_frequency_hz", frequencies},
        {"bin_width_hz", json_real(row_desc_bin_width_hz(row_desc))},
        {"bins", json_integer(row_desc->layout.bins)},
        {"first_bin", json_integer(row_desc->first_bin)},
        {"noise_bandwidth_hz", json_real(row_desc->noise_bandwidth_hz)},
        {"unit", json_string(row_desc_unit(row_desc))},
        {"calibration_db", calibration},
        {"sample_rate_hz", json_real((double)segment->rate_hz)},
        {"measured_rate_hz",
         json_real_or_null(file->measured_rate_hz > 0 ? file->measured_rate_hz : NAN)},
        {"format", json_string(format_label(segment->format).text)},
        {"inverted", json_inverted(segment)},
        {"hop", json_integer(row_desc->grid.hop)},
        {"average", json_integer((json_int_t)row_desc->average)},
        {"segment", json_integer(segment->number)},
        {"segment_reason", json_string(segment->reason)},
        {"start_time", json_string(clock_label_utc(file->first.time_ns).text)},
        {"time_source", json_string(segment->time_source)},
        {"backend", json_string(row_desc->backend)},
        {"counters", json_counters(&file_counters)},
        {"config", config_to_json(row_desc->config)},
    };
    json_t *sidecar = json_members(members, COUNT_OF(members));
    if (row_desc->layout.channels)
        json_object_update_new(
            sidecar, json_pack("{si si sf}", "channels", row_desc->layout.channels, "channel_bins",
                               row_desc->channel_bins, "channel_width_hz",
                               (double)channels_width_hz(&segment->channels, segment->rate_hz)));
    if (row_desc->decimation > 1)
        json_object_set_new(sidecar, "decimation", json_integer(row_desc->decimation));
    if (row_desc->layout.iq_format.bits)
        describe_samples(row_desc, sidecar);
    if (row_desc->layout.complex_bits || row_desc->layout.iq_format.bits) {
        json_object_set_new(sidecar, "scale", json_real(row_desc->complex_scale));
        json_object_set_new(sidecar, "clipped_values",
                            json_integer((json_int_t)file->clipped_values));
    }
    if (ops->describe)
        ops->describe(file, sidecar);
    return sidecar;
}

int sidecar_write(const struct output_file *file, const struct output_ops *ops, bool is_closed,
                  struct error *err)
{
    if (!ops->suffix && !ops->store_sidecar)
        return 0;
    json_t *sidecar = sidecar_describe(file, ops);
    json_object_set_new(sidecar, "closed", json_boolean(is_closed));
    int rc = ops->suffix ? json_file_write(sidecar_path(file->path).text, sidecar, 0, err)
                         : ops->store_sidecar(file, sidecar, err);
    json_decref(sidecar);
    return rc == 0 && ops->write_metadata ? ops->write_metadata(file, err) : rc;
}

bool sidecar_is_foreign(const char *data_path)
{
    struct sidecar_path path = sidecar_path(data_path);
    struct stat info;
    if (lstat(path.text, &info) < 0)
        return false;
    json_t *json = S_ISREG(info.st_mode) ? json_load_file(path.text, 0, NULL) : NULL;
    bool is_sidecar = json_object_get(json, "format_version") &&
                      text_starts_with(json_text_at(json, "writer"), "wirefft ");
    json_decref(json);
    return !is_sidecar;
}

bool sidecar_is_taken(const char *data_path)
{
    return sidecar_is_foreign(data_path) || sigmf_meta_size(data_path) >= 0;
}

void sidecar_remove_orphan(const char *data_path)
{
    if (access(data_path, F_OK) < 0 && !sidecar_is_foreign(data_path))
        sidecar_remove(data_path);
}

void sidecar_remove(const char *data_path)
{
    unlink(sidecar_path(data_path).text);
    sigmf_meta_remove(data_path);
}

bool sidecar_matches(const char *data_path, const char *output_path)
{
    json_t *sidecar = json_load_file(sidecar_path(data_path).text, 0, NULL);
    bool matches =
        json_file_names_match(json_object_get(sidecar, "file"), json_object_get(sidecar, "output"),
                              data_path, output_path);
    json_decref(sidecar);
    return matches;
}
