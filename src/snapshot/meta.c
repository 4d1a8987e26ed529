#include "snapshot/meta.h"

#include "snapshot/samples.h"

static json_t *describe_event(const struct event *event)
{
    return json_pack("{ss sf sf so}", "core:label", "event", "core:freq_lower_edge", event->low_hz,
                     "core:freq_upper_edge", event->high_hz, "wirefft:event", event_to_json(event));
}

/* Returns their number. */
static size_t annotate(const struct dump *dump, struct annotation all[MAX_ANNOTATIONS + 1])
{
    const struct snapshot_request *request = dump->request;
    size_t count = 0;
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
    return count;
}

json_t *meta_describe(const struct dump *dump, const struct output_file *data, const char *pattern)
{
    const struct segment *segment = &dump->row_desc->segment;
    struct annotation annotations[MAX_ANNOTATIONS + 1];
    const struct ranges *gaps[MAX_SIGNALS];
    for (unsigned i = 0; i < segment->n_signals; i++)
        gaps[i] = &dump->gaps[segment->signals[i].substream];
    return sigmf_meta_describe(
        &(struct sigmf_recording){data, pattern, segment, samples_stored_format(segment->format),
                                  segment->format, gaps, annotations, annotate(dump, annotations)});
}
