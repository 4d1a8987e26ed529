#include "output/sigmf_meta.h"

#include "base/clock.h"
#include "base/file_use.h"
#include "base/json.h"
#include "base/memory.h"
#include "build_config.h"
#include "output/json_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct sidecar_path sigmf_meta_path(const char *data_path)
{
    struct sidecar_path path = {""};
    text_append(path.text, sizeof(path.text), "%.*smeta", (int)(strlen(data_path) - strlen("data")),
                data_path);
    return path;
}

bool sigmf_meta_matches(const char *data_path, const char *pattern)
{
    json_t *meta = json_load_file(sigmf_meta_path(data_path).text, 0, NULL),
           *global = json_object_get(meta, "global");
    bool matches =
        json_file_names_match(json_object_get(global, "wirefft:file"),
                              json_object_get(global, "wirefft:output"), data_path, pattern);
    json_decref(meta);
    return matches;
}

off_t sigmf_meta_size(const char *data_path)
{
    struct stat info;
    return text_ends_with(data_path, SIGMF_SUFFIX) &&
                   lstat(sigmf_meta_path(data_path).text, &info) == 0
               ? info.st_size
               : -1;
}

int sigmf_meta_sync(const char *data_path)
{
    int fd = sigmf_meta_size(data_path) < 0
                 ? -1
                 : open(sigmf_meta_path(data_path).text, O_RDONLY | O_CLOEXEC),
        rc = fd < 0 ? 0 : file_sync(fd);
    if (fd >= 0)
        close(fd);
    return rc;
}

void sigmf_meta_remove(const char *data_path)
{
    if (text_ends_with(data_path, SIGMF_SUFFIX))
        unlink(sigmf_meta_path(data_path).text);
}

/* An annotation, or else one channel's gap. */
struct item {
    struct annotation annotation;
    int64_t channel;
};

static int compare_items(const void *a, const void *b)
{
    const struct item *left = a, *right = b;
    struct range one = left->annotation.samples, other = right->annotation.samples;
    int64_t difference = one.begin != other.begin ? one.begin - other.begin
                         : one.end != other.end   ? one.end - other.end
                                                  : left->channel - right->channel;
    return (difference > 0) - (difference < 0);
}

static struct item *list_items(const struct sigmf_recording *recording, size_t *count)
{
    *count = recording->n_annotations;
    for (unsigned i = 0; i < recording->segment->n_signals; i++)
        *count += recording->gaps[i]->count;
    struct item *items = memory_new(*count + 1, sizeof(*items)), *item = items;
    for (size_t i = 0; i < recording->n_annotations; i++)
        *item++ = (struct item){recording->annotations[i], -1};
    for (unsigned i = 0; i < recording->segment->n_signals; i++)
        for (size_t gap = 0; gap < recording->gaps[i]->count; gap++)
            *item++ = (struct item){{recording->gaps[i]->items[gap]}, i};
    qsort(items, *count, sizeof(*items), compare_items);
    return items;
}

/* SigMF requires annotations to be sorted by their first sample. Channels with the same gap share
 * one. */
static json_t *describe_annotations(const struct sigmf_recording *recording)
{
    size_t count;
    struct item *items = list_items(recording, &count);
    json_t *annotations = json_array(), *channels = NULL;
    for (const struct item *item = items; item < items + count; item++) {
        struct range samples = item->annotation.samples;
        json_t *members = item->annotation.json;
        if (!members && channels && samples.begin == item[-1].annotation.samples.begin &&
            samples.end == item[-1].annotation.samples.end) {
            json_array_append_new(channels, json_integer(item->channel));
            continue;
        }
        channels = members ? NULL : json_pack("[I]", (json_int_t)item->channel);
        if (channels)
            members = json_pack("{ss ss so}", "core:label", "gap", "core:comment",
                                "samples were lost, and silence stands for them",
                                "wirefft:channels", channels);
        json_t *json = json_pack("{sI sI}", "core:sample_start", (json_int_t)samples.begin,
                                 "core:sample_count", (json_int_t)(samples.end - samples.begin));
        json_object_update_new(json, members);
        json_array_append_new(annotations, json);
    }
    free(items);
    return annotations;
}

json_t *sigmf_meta_describe(const struct sigmf_recording *recording)
{
    const struct segment *segment = recording->segment;
    const struct output_file *data = recording->data;
    json_t *ids = json_array(), *frequencies = json_array();
    int64_t missing = 0;
    for (unsigned i = 0; i < segment->n_signals; i++) {
        json_array_append_new(ids, json_integer((json_int_t)segment->signals[i].id));
        json_array_append_new(frequencies, json_real(segment->signals[i].frequency_hz));
        missing += ranges_total(recording->gaps[i]);
    }
    const struct json_member global[] = {
        {"core:version", json_string("1.2.5")},
        {"core:datatype", json_string(format_label(recording->format).text)},
        {"core:sample_rate", json_real((double)segment->rate_hz)},
        {"core:num_channels", json_integer(segment->n_signals)},
        {"core:recorder", json_string("wirefft " WIREFFT_VERSION)},
        {"core:extensions",
         json_pack("[{ss ss sb}]", "name", "wirefft", "version", "1.0.0", "optional", true)},
        {"wirefft:file", json_text(basename(data->path))},
        {"wirefft:output", json_text(recording->pattern)},
        {"wirefft:signals", ids},
        {"wirefft:frequencies", frequencies},
        {"wirefft:inverted", json_inverted(segment)},
        {"wirefft:sent_as", json_string(format_label(recording->sent_as).text)},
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
                     capture, "annotations", describe_annotations(recording));
}
