/* Parses SigMF metadata into a recording's context and pieces. */
#include "capture/recording/kinds.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

/* One entry of the SigMF "captures" array. An absent global index or frequency is NaN. */
struct capture_entry {
    double sample_start, global_index, header_bytes, frequency_hz;
    struct instant start;
};

/* Returns an object's member, ignoring letter case, or NULL if it is absent or null. */
static json_t *member(json_t *object, const char *name)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key,
                        value) if (strcasecmp(key, name) == 0) return json_is_null(value)
        ? NULL
        : value;
    return NULL;
}

struct number_member {
    const char *name;
    double min, max;
    bool is_whole;
    double *value; /* left as it is if the member is absent */
};

static int read_numbers(json_t *object, const struct number_member *numbers, size_t count,
                        struct error *err)
{
    for (const struct number_member *number = numbers; number < numbers + count; number++) {
        json_t *found = member(object, number->name);
        double value = json_number_value(found);
        if (found && (!json_is_number(found) || value < number->min || value > number->max ||
                      (number->is_whole && value != floor(value))))
            return error_usage(err, "%s must be a %snumber from %.15g to %.15g", number->name,
                               number->is_whole ? "whole " : "", number->min, number->max);
        *number->value = found ? value : *number->value;
    }
    return 0;
}

static int read_capture(json_t *object, struct capture_entry *entry, struct error *err)
{
    *entry = (struct capture_entry){.global_index = NAN, .frequency_hz = NAN};
    const struct number_member numbers[] = {
        {"core:sample_start", 0, 0x1p53, true, &entry->sample_start},
        {"core:global_index", 0, 0x1p63, true, &entry->global_index},
        {"core:header_bytes", 0, 0x1p40, true, &entry->header_bytes},
        {"core:frequency", -1e15, 1e15, false, &entry->frequency_hz},
    };
    json_t *time = member(object, "core:datetime");
    struct error unused;
    entry->start.known = json_is_string(time) &&
                         clock_parse_utc(json_string_value(time), &entry->start.ns, &unused) == 0 &&
                         entry->start.ns >= 0 && entry->start.ns / NS_PER_S <= UINT32_MAX;
    if (time && !entry->start.known)
        log_repeating(
            LEVEL_WARNING,
            "a core:datetime is not a time with a zone, from 1970 to 2105, and is ignored");
    return json_is_object(object) ? read_numbers(object, numbers, COUNT_OF(numbers), err)
                                  : error_usage(err, "a capture is not an object");
}

/* The segment that the latest capture belongs to. */
struct current_segment {
    struct instant start;
    double samples; /* from the segment's start to that capture's, including lost samples */
};

/* Returns whether a capture continues the previous one's segment, and stores in `missing` the
 * number of samples lost between them. */
static bool continues_segment(const struct input_config *input, double rate_hz,
                              struct current_segment *current_segment,
                              const struct capture_entry *before, const struct capture_entry *entry,
                              double *missing)
{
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
    return !is_retuned && !has_drifted && *missing >= 0 && *missing <= input->max_gap * rate_hz;
}

static int read_captures(struct recording *recording, json_t *captures, double offset,
                         const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    const struct context *context = &recording->context;
    double stride_bytes = format_sample_bits(input->format.bits ? input->format : context->format) *
                          context->interleave / 8.0;
    double rate_hz = (double)(input->sample_rate > 0 ? input->sample_rate : context->rate_hz);
    recording->pieces =
        memory_resize(recording->pieces, json_array_size(captures) + 1, sizeof(struct piece));

    /* The first piece holds any samples before the first capture. */
    struct capture_entry before = {.sample_start = offset,
                                   .global_index = NAN,
                                   .frequency_hz = NAN},
                         entry;
    struct current_segment current_segment = {0};
    for (size_t i = 0; i < json_array_size(captures); i++, before = entry) {
        if (read_capture(json_array_get(captures, i), &entry, err) < 0)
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
            !continues_segment(input, rate_hz, &current_segment, &before, &entry, &missing) ||
            bytes == 0;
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
            .start = entry.start,
        };
    }
    return 0;
}

static int read_root(struct recording *recording, struct sigmf_extras *extras, json_t *root,
                     const struct config *config, struct error *err)
{
    json_t *global = member(root, "global"), *captures = member(root, "captures");
    const char *datatype = json_string_value(member(global, "core:datatype"));
    const char *dataset = json_string_value(member(global, "core:dataset"));
    if (!datatype || (captures && !json_is_array(captures)))
        return error_usage(err,
                           "SigMF needs a core:datatype in \"global\", and a list of captures");
    if (json_is_true(member(global, "core:metadata_only")))
        return error_usage(err, "core:metadata_only says that there are no samples");
    if (dataset && (strchr(dataset, '/') || strlen(dataset) >= sizeof(extras->dataset)))
        return error_usage(err, "core:dataset must name a file in the same folder");

    double rate_hz = 0, channels = 1, offset = 0, trailing_bytes = 0;
    const struct number_member numbers[] = {
        {"core:sample_rate", config->input.sample_rate > 0 ? 0 : 1e-3, 1e12, false, &rate_hz},
        {"core:num_channels", 1, MAX_SIGNALS, true, &channels},
        {"core:offset", 0, 0x1p53, true, &offset},
        {"core:trailing_bytes", 0, 0x1p53, true, &trailing_bytes},
    };
    struct context *context = &recording->context;
    if (read_numbers(global, numbers, COUNT_OF(numbers), err) < 0)
        return -1;
    if (format_parse(datatype, &context->format, err) < 0 && !config->input.format.bits) {
        error_prefix(err, "core:datatype");
        return -1;
    }
    context->known = CONTEXT_FORMAT | CONTEXT_INTERLEAVE | (rate_hz > 0 ? CONTEXT_RATE : 0);
    context->rate_hz = rate_hz;
    context->interleave = (unsigned)channels;
    /* wirefft's own snapshots add these two members. */
    context->inverted = json_is_true(member(global, "wirefft:inverted"));
    context->known |= context->inverted ? CONTEXT_INVERSION : 0;
    double missing = json_number_value(member(global, "wirefft:samples_missing"));
    if (missing > 0)
        log_warning("silence stands for %.0f lost samples in this snapshot, and lowers the rows "
                    "that hold them; its annotations say where",
                    missing);
    extras->trailing_bytes = (uint64_t)trailing_bytes;
    text_append(extras->dataset, sizeof(extras->dataset), "%s", dataset ? dataset : "");
    return read_captures(recording, captures, offset, config, err);
}

int sigmf_parse(struct recording *recording, struct sigmf_extras *extras, char *text, size_t bytes,
                const struct config *config, struct error *err)
{
    size_t bom_bytes = bytes >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    if (memchr(text, 0, bytes))
        return error_usage(err, "this is not UTF-8 text; if it is UTF-16, save it again as UTF-8");
    json_error_t problem;
    json_t *root = json_loadb(text + bom_bytes, bytes - bom_bytes,
                              JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    /* Bytes that are not UTF-8 can only be in free text that is not used here, so replace all
     * non-ASCII bytes and parse again. */
    if (!root && json_error_code(&problem) == json_error_invalid_utf8) {
        for (size_t at = bom_bytes; at < bytes; at++)
            text[at] = (char)(text[at] & 0x80 ? '?' : text[at]);
        root = json_loadb(text + bom_bytes, bytes - bom_bytes,
                          JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    }
    if (!root)
        return error_usage(err, "line %d is not JSON: %s", problem.line, problem.text);
    int rc = read_root(recording, extras, root, config, err);
    json_decref(root);
    return rc;
}
