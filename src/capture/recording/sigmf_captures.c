/* Turns SigMF's captures into a recording's pieces. */
#include "capture/recording/sigmf.h"

#include "base/log.h"
#include "base/memory.h"
#include "capture/recording/kinds.h"

#include <math.h>

/* One entry of the "captures" array. An absent frequency is NaN. */
struct capture_entry {
    double sample_start, global_index, header_bytes, frequency_hz, rate_hz;
    struct instant start;
};

static struct instant read_time(json_t *json)
{
    const char *text = json_is_string(json) ? json_string_value(json) : "";
    struct instant time = recording_parse_time(text);
    if (time.known || !json)
        return time;
    char zoned[64];
    snprintf(zoned, sizeof(zoned), "%sZ", text);
    time = recording_parse_time(zoned);
    log_repeating(LEVEL_WARNING, "a core:datetime %s",
                  time.known ? "has no zone, and is read as UTC, which SigMF requires"
                             : "is not a time from 1970 to 2105, and is ignored");
    return time;
}

static int read_capture(json_t *object, double rate_hz, struct capture_entry *entry,
                        struct error *err)
{
    *entry = (struct capture_entry){.global_index = NAN, .frequency_hz = NAN, .rate_hz = rate_hz};
    const struct sigmf_number numbers[] = {
        {"core:sample_start", 0, 0x1p53, true, &entry->sample_start},
        {"core:global_index", 0, 0x1p63, true, &entry->global_index},
        {"core:header_bytes", 0, 0x1p40, true, &entry->header_bytes},
        {"core:frequency", -1e15, 1e15, false, &entry->frequency_hz},
        {"sdrangel:sample_rate", 1e-3, 1e12, false, &entry->rate_hz},
    };
    if (!json_is_object(object))
        return error_usage(err, "a capture is not an object");
    if (sigmf_read_numbers(object, numbers, COUNT_OF(numbers), err) < 0)
        return -1;
    entry->start = read_time(sigmf_member(object, "core:datetime"));
    entry->global_index = isnan(entry->global_index) ? entry->sample_start : entry->global_index;
    return 0;
}

/* The segment that the latest capture belongs to. */
struct current_segment {
    struct instant start;
    double samples; /* from the segment's start to that capture's, including lost samples */
};

/* Returns whether a capture continues the previous one's segment, and stores in `missing` the
 * number of samples lost between them. */
static bool continues_segment(const struct input_config *input,
                              struct current_segment *current_segment,
                              const struct capture_entry *before, const struct capture_entry *entry,
                              double *missing)
{
    double rate_hz = input->sample_rate > 0 ? (double)input->sample_rate : before->rate_hz;
    double stored = entry->sample_start - before->sample_start;
    *missing = entry->global_index - before->global_index - stored;
    *missing = isnan(*missing) ? 0 : *missing;
    current_segment->samples += stored + *missing;
    double drift_s = (double)(entry->start.ns - current_segment->start.ns) * 1e-9 -
                     current_segment->samples / rate_hz;
    bool is_retuned = !input->frequency.count && entry->frequency_hz != before->frequency_hz &&
                      !(isnan(entry->frequency_hz) && isnan(before->frequency_hz));
    bool has_drifted = entry->start.known &&
                       (!current_segment->start.known || fabs(drift_s) > input->max_clock_error);
    bool has_new_rate = input->sample_rate == 0 && entry->rate_hz != before->rate_hz;
    return !is_retuned && !has_new_rate && !has_drifted && *missing >= 0 &&
           *missing <= input->max_gap * rate_hz;
}

int sigmf_read_captures(struct recording *recording, json_t *captures, double offset,
                        const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    const struct context *context = &recording->context;
    double stride_bytes = format_sample_bits(input->format.bits ? input->format : context->format) *
                          context->interleave / 8.0;
    recording->pieces =
        memory_resize(recording->pieces, json_array_size(captures) + 1, sizeof(struct piece));

    /* The first piece holds any samples before the first capture. */
    struct capture_entry before = {.sample_start = offset,
                                   .global_index = NAN,
                                   .frequency_hz = NAN,
                                   .rate_hz = (double)context->rate_hz},
                         entry;
    struct current_segment current_segment = {0};
    for (size_t i = 0; i < json_array_size(captures); i++, before = entry) {
        if (read_capture(json_array_get(captures, i), (double)context->rate_hz, &entry, err) < 0)
            return -1;
        /* Some writers count core:sample_start from the dataset's start, ignoring core:offset. */
        if (i == 0 && entry.sample_start < offset)
            before.sample_start = 0;
        double missing, bytes = (entry.sample_start - before.sample_start) * stride_bytes;
        if (bytes < 0 || bytes > 0x1p62 || bytes != floor(bytes))
            return error_usage(
                err, "captures must be in order of core:sample_start, and start on a whole byte");

        bool is_first = recording->n_pieces == 1 && bytes == 0;
        bool is_discontinuity =
            !continues_segment(input, &current_segment, &before, &entry, &missing) || bytes == 0;
        current_segment =
            is_discontinuity ? (struct current_segment){entry.start} : current_segment;
        uint64_t skipped = is_first ? recording->pieces->skip_bytes : 0;
        recording->pieces[recording->n_pieces - 1].bytes = (uint64_t)bytes;
        recording->n_pieces += !is_first;
        recording->pieces[recording->n_pieces - 1] = (struct piece){
            .skip_bytes = skipped + (uint64_t)entry.header_bytes,
            .bytes = TO_THE_END,
            .missing_bytes = is_discontinuity ? 0 : (uint64_t)fmin(missing * stride_bytes, 0x1p50),
            .is_discontinuity = is_discontinuity && !is_first,
            .has_frequency = !isnan(entry.frequency_hz),
            .frequency_hz = entry.frequency_hz,
            .rate_hz = entry.rate_hz,
            .start = entry.start,
        };
    }
    return 0;
}
