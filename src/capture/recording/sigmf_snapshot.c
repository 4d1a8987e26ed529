/* Reads the members that wirefft's snapshots add to SigMF: see snapshot/meta.c. */
#include "capture/recording/sigmf.h"

#include "base/memory.h"

static void read_channels(struct recording *recording, json_t *frequencies, json_t *inverted)
{
    size_t count = recording->context.interleave;
    if (json_array_size(frequencies) != count)
        return;
    recording->channels = memory_new(count, sizeof(*recording->channels));
    for (size_t i = 0; i < count; i++)
        recording->channels[i] =
            (struct channel_tuning){json_number_value(json_array_get(frequencies, i)) -
                                        json_number_value(json_array_get(frequencies, 0)),
                                    json_is_true(json_array_get(inverted, i))};
}

/* Returns the channels of a gap, or NULL if the annotation is none. */
static json_t *find_gap_channels(json_t *annotation)
{
    const char *label = json_string_value(json_object_get(annotation, "core:label"));
    return label && strcmp(label, "gap") == 0 ? json_object_get(annotation, "wirefft:channels")
                                              : NULL;
}

/* Returns 0 if there are no gaps. Channels can have gaps of their own only as substreams. Where
 * they cannot be that, a gap in one is a gap in all. */
static unsigned count_substreams(const struct recording *recording, json_t *annotations,
                                 const struct input_config *input)
{
    unsigned channels = recording->context.interleave, count = 0;
    bool may_split =
        input->sources.count <= 1 && channels <= MAX_SUBSTREAMS && input->interleave <= 1;
    for (size_t i = 0; i < json_array_size(annotations); i++) {
        size_t listed = json_array_size(find_gap_channels(json_array_get(annotations, i)));
        if (listed)
            count = MAX(count, listed < channels && may_split ? channels : 1);
    }
    return count;
}

static int read_gap(struct recording *recording, json_t *annotation, struct error *err)
{
    json_t *channels = find_gap_channels(annotation);
    double begin = 0, length = 0;
    const struct sigmf_number numbers[] = {
        {"core:sample_start", 0, 0x1p40, true, &begin},
        {"core:sample_count", 0, 0x1p40, true, &length},
    };
    if (channels && sigmf_read_numbers(annotation, numbers, COUNT_OF(numbers), err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(channels) && length > 0; i++) {
        double channel = json_number_value(json_array_get(channels, i));
        if (!(channel >= 0 && channel < recording->context.interleave))
            return error_usage(err, "a gap is in channel %g, which the recording lacks", channel);
        struct ranges *gaps = &recording->gaps[(unsigned)channel % recording->n_substreams];
        if (gaps->count && begin < (double)gaps->items[gaps->count - 1].begin)
            return error_usage(err, "annotations must be in order of core:sample_start");
        ranges_append(gaps, (struct range){(int64_t)begin, (int64_t)(begin + length)});
    }
    return 0;
}

int sigmf_read_snapshot(struct recording *recording, json_t *root, const struct config *config,
                        struct error *err)
{
    json_t *global = json_object_get(root, "global"),
           *annotations = json_object_get(root, "annotations");
    struct context *context = &recording->context;
    context->inverted = json_is_true(json_object_get(global, "wirefft:inverted"));
    context->known |= context->inverted ? CONTEXT_INVERSION : 0;
    read_channels(recording, json_object_get(global, "wirefft:frequencies"),
                  json_object_get(global, "wirefft:inverted"));
    /* Snapshots of format 1 may date an undated input from 1970. */
    const char *time_source = json_string_value(json_object_get(global, "wirefft:time_source"));
    if (time_source && strcmp(time_source, "none") == 0 &&
        recording->pieces->start.ns < INT64_C(365) * 86400 * 1000000000)
        recording->pieces->start.known = false;

    unsigned count = count_substreams(recording, annotations, &config->input);
    if (!count || format_sample_bits(context->format) % 8 || !context->format.bits)
        return 0;
    recording->n_substreams = count;
    recording->gaps = memory_new(count, sizeof(*recording->gaps));
    for (size_t i = 0; i < json_array_size(annotations); i++)
        if (read_gap(recording, json_array_get(annotations, i), err) < 0)
            return -1;
    return 0;
}
