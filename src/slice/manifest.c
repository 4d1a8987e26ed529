#include "slice/manifest.h"

#include "base/json.h"
#include "output/json_file.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1
};

struct sidecar_path manifest_path(const char *output_path)
{
    struct sidecar_path path = {""};
    text_append(path.text, sizeof(path.text), "%s.slice", output_path);
    return path;
}

static void add_file(json_t *sources, const char *name, off_t bytes)
{
    json_array_append_new(sources, json_pack("{so sI}", "name", json_text(basename(name)), "bytes",
                                             (json_int_t)bytes));
}

/* The reader of a sequence knows only the file that it has open. */
static json_t *describe_sources(const struct capture *capture)
{
    const struct text_list *names = &capture->config->input.sources;
    bool is_sequence = capture->rx_queues[0].source.reads_all;
    json_t *sources = json_array();
    struct stat info;
    for (size_t i = 0; i < names->count && is_sequence; i++)
        add_file(sources, names->items[i], stat(names->items[i], &info) == 0 ? info.st_size : 0);
    for (unsigned i = 0; i < capture->n_rx_queues && !is_sequence; i++)
        add_file(sources, capture->rx_queues[i].source.name,
                 capture->rx_queues[i].source.reader.size);
    return sources;
}

/* Describes the input and the settings, which must be the same in every slice. */
static json_t *describe_job(const struct capture *capture, unsigned output)
{
    json_t *config = config_to_json(capture->config), *sources = describe_sources(capture);
    json_t *input = json_object_get(config, "input"),
           *output_config = json_array_get(json_object_get(config, "outputs"), output);
    json_object_del(input, "source");
    json_object_del(input, "seek");
    json_object_del(input, "verify");
    json_object_del(input, "readers");
    json_object_del(output_config, "path");
    json_t *job = json_pack("{so sO sO sO}", "sources", sources, "input", input, "fft",
                            json_object_get(config, "fft"), "output", output_config);
    json_decref(config);
    return job;
}

static json_t *describe_boundary(const struct boundary *boundary)
{
    if (!boundary->is_passed)
        return json_null();
    return json_pack("{si sI sI}", "segments", (int)boundary->segments, "sample",
                     (json_int_t)boundary->sample, "time_ns", (json_int_t)boundary->time_ns);
}

static bool is_of_this_run(const char *path)
{
    json_t *sidecar = json_load_file(sidecar_path(path).text, 0, NULL);
    bool matches = json_integer_value(json_object_get(sidecar, "run_ns")) == sidecar_run_ns();
    json_decref(sidecar);
    return matches;
}

/* Returns the numbers, as in pattern_number, of the output's files. */
static json_t *list_files(const char *output_path, bool of_any_run)
{
    json_t *files = json_array();
    char path[PATH_MAX];
    for (unsigned number = 0; pattern_number(output_path, number, path), access(path, F_OK) == 0;
         number++)
        if (sidecar_matches(path, output_path) && (of_any_run || is_of_this_run(path)))
            json_array_append_new(files, json_integer(number));
    return files;
}

static int write_manifest(const struct capture *capture, unsigned output, json_t *outcome,
                          struct error *err)
{
    const struct config *config = capture->config;
    json_t *manifest = json_pack("{si si si so sb}", "format_version", FORMAT_VERSION, "slice",
                                 (int)config->slice.index, "slices", (int)config->slice.count,
                                 "job", describe_job(capture, output), "finished", outcome != NULL);
    if (outcome)
        json_object_update_new(manifest, outcome);
    int rc = json_file_write(manifest_path(config->outputs[output].path).text, manifest,
                             JSON_FILE_SYNC, err);
    json_decref(manifest);
    return rc;
}

static int remove_earlier_attempt(const struct config *config, const char *output_path,
                                  struct error *err)
{
    json_t *old = json_load_file(manifest_path(output_path).text, 0, NULL),
           *numbers = list_files(output_path, true), *number;
    bool is_failed_attempt = json_is_false(json_object_get(old, "finished")) &&
                             json_number_at(old, "slice") == config->slice.index &&
                             json_number_at(old, "slices") == config->slice.count;
    bool is_slice = json_object_get(old, "slices"),
         has_manifest = access(manifest_path(output_path).text, F_OK) == 0;
    bool is_taken = has_manifest || access(output_path, F_OK) == 0;
    bool may_remove = is_slice && (is_failed_attempt || config->force);
    size_t i;
    char path[PATH_MAX];
    json_array_foreach (may_remove ? numbers : NULL, i, number) {
        pattern_number(output_path, (unsigned)json_integer_value(number), path);
        unlink(path);
        sidecar_remove(path);
    }
    /* Remove the first file even if it has no sidecar. It did not exist when the manifest was
     * written, so that slice created it. */
    if (may_remove)
        unlink(output_path);
    json_decref(old);
    json_decref(numbers);
    if (!is_taken || may_remove)
        return 0;
    return is_slice
               ? error_usage(err, "%s is a finished slice, or another one; --force overwrites it",
                             output_path)
               : error_usage(err, "%s exists and is no slice; remove it, or choose another name",
                             has_manifest ? manifest_path(output_path).text : output_path);
}

int manifests_begin(const struct pipeline *pipeline, struct error *err)
{
    const struct config *config = pipeline->capture.config;
    for (unsigned i = 0; i < config->n_listed && config->slice.count; i++) {
        const struct output_config *output = &config->outputs[i];
        if (output_kind(output->path)->suffix &&
            (remove_earlier_attempt(config, output->path, err) < 0 ||
             path_check(config, output, err) < 0 ||
             write_manifest(&pipeline->capture, i, NULL, err) < 0))
            return -1;
    }
    return 0;
}

int manifests_finish(struct pipeline *pipeline, struct error *err)
{
    const struct config *config = pipeline->capture.config;
    const struct boundaries *boundaries = &pipeline->dispatcher.scheduler.boundaries;
    struct counters counters = pipeline_stats(pipeline).counters;
    for (unsigned i = 0; i < config->n_listed && config->slice.count; i++) {
        const char *path = config->outputs[i].path;
        if (output_kind(path)->suffix &&
            write_manifest(&pipeline->capture, i,
                           json_pack("{so so so so}", "begin",
                                     describe_boundary(&boundaries->begin), "end",
                                     describe_boundary(&boundaries->end), "files",
                                     list_files(path, false), "counters", json_counters(&counters)),
                           err) < 0)
            return -1;
    }
    return 0;
}
