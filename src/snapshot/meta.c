#include "snapshot/meta.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "build_config.h"
#include "snapshot/samples.h"

#include <stdlib.h>
#include <string.h>

struct sidecar_path meta_path(const char *data_path)
{
    struct sidecar_path path = {""};
    text_append(path.text, sizeof(path.text), "%.*smeta", (int)(strlen(data_path) - strlen("data")),
                data_path);
    return path;
}

bool meta_matches(const char *data_path, const char *pattern)
{
    json_t *meta = json_load_file(meta_path(data_path).text, 0, NULL),
           *global = json_object_get(meta, "global");
    bool matches =
        sidecar_names_match(json_object_get(global, "wirefft:file"),
                            json_object_get(global, "wirefft:output"), data_path, pattern);
    json_decref(meta);
    return matches;
}

struct annotation {
    struct range samples;
    json_t *json;
};

static int compare_starts(const void *a, const void *b)
{
    const struct annotation *left = a, *right = b;
    return (left->samples.begin > right->samples.begin) -
           (left->samples.begin < right->samples.begin);
}

static json_t *describe_event(const struct event *event)
{
    return json_pack("{ss sf sf so}", "core:label", "event", "core:freq_lower_edge", event->low_hz,
                     "core:freq_upper_edge", event->high_hz, "wirefft:event", event_to_json(event));
}

static json_t *describe_gap(const struct segment *segment, unsigned substream)
{
    json_t *channels = json_array();
    for (unsigned i = 0; i < segment->n_signals; i++)
        if (segment->signals[i].substream == substream)
            json_array_append_new(channels, json_integer(i));
    return json_pack("{ss ss so}", "core:label", "gap", "core:comment",
                     "samples were lost, and silence stands for them", "wirefft:channels",
                     channels);
}

/* SigMF requires annotations to be sorted by their first sample. */
static json_t *describe_annotations(const struct dump *dump)
{
    const struct snapshot_request *request = dump->request;
    const struct segment *segment = &dump->row_desc->segment;
    size_t count = 0, capacity = request->n_events + 1;
    for (unsigned substream = 0; substream < segment->n_substreams; substream++)
        capacity += dump->gaps[substream].count;
    struct annotation *all = memory_new(capacity, sizeof(*all));

    int64_t begin = request->samples.begin, length = dump_samples(dump);
    for (const struct event *event = request->events; event < request->events + request->n_events;
         event++) {
        struct range samples = {MAX(event->sample - begin, 0),
                                MIN(event->sample + event->samples - begin, length)};
        if (samples.begin < samples.end)
            all[count++] = (struct annotation){samples, describe_event(event)};
    }
    int64_t asked_at = MIN(request->trigger - begin, length - 1);
    if (request->is_manual)
        all[count++] = (struct annotation){{asked_at, asked_at + 1},
                                           json_pack("{ss}", "core:label", "request")};
    for (unsigned substream = 0; substream < segment->n_substreams; substream++)
        for (size_t i = 0; i < dump->gaps[substream].count; i++)
            all[count++] = (struct annotation){dump->gaps[substream].items[i],
                                               describe_gap(segment, substream)};

    qsort(all, count, sizeof(*all), compare_starts);
    json_t *annotations = json_array();
    for (const struct annotation *item = all; item < all + count; item++) {
        json_t *json =
            json_pack("{sI sI}", "core:sample_start", (json_int_t)item->samples.begin,
                      "core:sample_count", (json_int_t)(item->samples.end - item->samples.begin));
        json_object_update_new(json, item->json);
        json_array_append_new(annotations, json);
    }
    free(all);
    return annotations;
}

json_t *meta_describe(const struct dump *dump, const struct output_file *data, const char *pattern)
{
    const struct segment *segment = &dump->row_desc->segment;
    json_t *ids = json_array(), *frequencies = json_array();
    int64_t missing = 0;
    for (const struct signal_info *signal = segment->signals;
         signal < segment->signals + segment->n_signals; signal++) {
        json_array_append_new(ids, json_integer((json_int_t)signal->id));
        json_array_append_new(frequencies, json_real(signal->frequency_hz));
        for (size_t i = 0; i < dump->gaps[signal->substream].count; i++)
            missing += dump->gaps[signal->substream].items[i].end -
                       dump->gaps[signal->substream].items[i].begin;
    }
    const struct json_member global[] = {
        {"core:version", json_string("1.2.5")},
        {"core:datatype", json_string(format_label(samples_stored_format(segment->format)).text)},
        {"core:sample_rate", json_real((double)segment->rate_hz)},
        {"core:num_channels", json_integer(segment->n_signals)},
        {"core:recorder", json_string("wirefft " WIREFFT_VERSION)},
        {"core:extensions",
         json_pack("[{ss ss sb}]", "name", "wirefft", "version", "1.0.0", "optional", true)},
        {"wirefft:file", json_text(basename(data->path))},
        {"wirefft:output", json_text(pattern)},
        {"wirefft:signals", ids},
        {"wirefft:frequencies", frequencies},
        {"wirefft:inverted", json_inverted(segment)},
        {"wirefft:sent_as", json_string(format_label(segment->format).text)},
        {"wirefft:samples_missing", json_integer(missing)},
        {"wirefft:segment", json_integer(segment->number)},
        {"wirefft:time_source", json_string(segment->time_source)},
    };
    bool is_dated = strcmp(segment->time_source, "none") != 0;
    json_t *capture = json_pack("{si sI sf ss*}", "core:sample_start", 0, "core:global_index",
                                (json_int_t)data->first.sample, "core:frequency",
                                segment->signals[0].frequency_hz, "core:datetime",
                                is_dated ? clock_label_utc(data->first.time_ns).text : NULL);
    return json_pack("{so s[o] so}", "global", json_members(global, COUNT_OF(global)), "captures",
                     capture, "annotations", describe_annotations(dump));
}
