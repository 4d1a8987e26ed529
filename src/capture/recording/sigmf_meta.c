/* Parses SigMF metadata into a recording's context. */
#include "capture/recording/sigmf.h"

#include "base/log.h"
#include "capture/recording/checksum.h"

static const size_t max_bytes = 64 << 20;

static int read_format(json_t *global, struct format *format, struct error *err)
{
    const char *datatype = json_string_value(sigmf_member(global, "core:datatype"));
    /* In SigMF's first draft, a type with no byte order was little-endian. */
    char ordered[32];
    snprintf(ordered, sizeof(ordered), "%s_le", datatype);
    if (format_parse(ordered, format, err) < 0 && format_parse(datatype, format, err) < 0) {
        error_prefix(err, "core:datatype");
        return -1;
    }
    /* SDRangel's 32-bit words always hold 24-bit samples. */
    if (sigmf_member(global, "sdrangel:version") && format->kind == NUMBER_SIGNED &&
        format->bits == 32)
        format->scale_bits = 24;
    return 0;
}

static int read_dataset(json_t *global, struct sigmf_dataset *dataset, struct error *err)
{
    const char *name = json_string_value(sigmf_member(global, "core:dataset"));
    if (json_is_true(sigmf_member(global, "core:metadata_only")))
        return error_usage(err, "core:metadata_only says that there are no samples");
    if (name && (strchr(name, '/') || strlen(name) > NAME_MAX))
        return error_usage(err, "core:dataset must name a file in the same folder");
    if (name && *name) {
        *basename(dataset->path) = '\0';
        text_append(dataset->path, sizeof(dataset->path), "%s", name);
    }
    return 0;
}

static int read_root(struct recording *recording, json_t *root, const struct config *config,
                     struct sigmf_dataset *dataset, struct error *err)
{
    json_t *global = sigmf_member(root, "global"), *captures = sigmf_member(root, "captures");
    if (!json_is_string(sigmf_member(global, "core:datatype")) ||
        (captures && !json_is_array(captures)))
        return error_usage(err,
                           "SigMF needs a core:datatype in \"global\", and a list of captures");
    double rate_hz = 0, channels = 1, offset = 0, trailing_bytes = 0;
    const struct sigmf_number numbers[] = {
        {"core:sample_rate", config->input.sample_rate > 0 ? 0 : 1e-3, 1e12, false, &rate_hz},
        {"core:num_channels", 1, MAX_SIGNALS, true, &channels},
        {"core:offset", 0, 0x1p53, true, &offset},
        {"core:trailing_bytes", 0, 0x1p53, true, &trailing_bytes},
    };
    struct context *context = &recording->context;
    if (read_dataset(global, dataset, err) < 0 ||
        sigmf_read_numbers(global, numbers, COUNT_OF(numbers), err) < 0 ||
        (read_format(global, &context->format, err) < 0 && !config->input.format.bits))
        return -1;
    context->known = CONTEXT_FORMAT | CONTEXT_INTERLEAVE | (rate_hz > 0 ? CONTEXT_RATE : 0);
    context->rate_hz = rate_hz;
    context->interleave = (unsigned)channels;
    dataset->trailing_bytes = (uint64_t)trailing_bytes;
    if (sigmf_read_captures(recording, captures, offset, config, err) < 0)
        return -1;
    return sigmf_read_snapshot(recording, root, config, err);
}

struct text_source {
    struct recording *recording;
    struct reader *reader;
    struct error *err;
    size_t bytes;
    bool has_failed;
};

static size_t read_text(void *buffer, size_t bytes, void *user)
{
    struct text_source *source = user;
    ssize_t got = source->bytes > max_bytes ? error_usage(source->err, "metadata of over 64 MiB")
                                            : recording_read(source->recording, source->reader,
                                                             buffer, bytes, source->err);
    /* Windows editors begin with a byte order mark, which JSON lacks. */
    if (!source->bytes && got >= 3 && memcmp(buffer, "\xEF\xBB\xBF", 3) == 0)
        memset(buffer, ' ', 3);
    source->has_failed |= got < 0;
    source->bytes += (size_t)MAX(got, 0);
    return (size_t)got;
}

static int refuse_text(const json_error_t *problem, struct error *err)
{
    /* jansson describes every failure except a failed allocation. */
    if (problem->line < 0 || json_error_code(problem) == json_error_out_of_memory)
        return error_set(err, "out of memory: metadata takes about ten times its size");
    return error_usage(err, "line %d is not JSON in UTF-8: %s%s", problem->line, problem->text,
                       json_error_code(problem) == json_error_invalid_utf8
                           ? "; if it is Latin-1 or UTF-16, save it again as UTF-8"
                           : "");
}

int sigmf_read_metadata(struct recording *recording, struct reader *reader,
                        const struct config *config, struct sigmf_dataset *dataset,
                        struct error *err)
{
    struct text_source source = {recording, reader, err};
    json_error_t problem;
    json_t *root =
        json_load_callback(read_text, &source, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    int rc = source.has_failed ? -1
             : root            ? read_root(recording, root, config, dataset, err)
                               : refuse_text(&problem, err);
    const char *hash = json_string_value(sigmf_member(sigmf_member(root, "global"), "core:sha512"));
    if (rc == 0 && hash && *hash && config->input.verify &&
        !(dataset->checksum = checksum_create(hash)))
        log_warning("core:sha512 is not 128 hexadecimal digits, so the samples are not verified");
    json_decref(root);
    return rc;
}
