/* Chooses the parser for a recording, and reads its samples from the file or archive. */
#include "capture/recording/kinds.h"

#include "base/memory.h"
#include "capture/recording/checksum.h"

#include <archive.h>
#include <stdlib.h>
#include <strings.h>

static const struct kind {
    const char *name;
    bool (*recognises)(struct reader *reader);
    int (*open)(struct recording *recording, struct reader *reader, const struct config *config,
                struct error *err);
} kinds[] = {
    {"sigmf", sigmf_recognises, sigmf_open}, {"wav", wav_recognises, wav_open},
    {"blue", blue_recognises, blue_open},    {"dada", dada_recognises, dada_open},
    {"guppi", guppi_recognises, guppi_open}, {"sdriq", sdriq_recognises, sdriq_open},
};

static const struct kind *find_kind(struct reader *reader)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].recognises(reader))
            return &kinds[i];
    return NULL;
}

bool recording_is_recognised(struct reader *reader)
{
    return name_format(reader->name).bits || find_kind(reader) || foreign_describe(reader);
}

int recording_refuse_foreign(struct reader *reader, struct error *err)
{
    const char *what = foreign_describe(reader);
    return what ? error_usage(err, "%s is %s (input.protocol = \"raw\" reads it as bare samples)",
                              reader->name, what)
                : 0;
}

int recording_require_bare(struct reader *reader, struct error *err)
{
    const struct kind *kind =
        text_ends_with(reader->name, ".sigmf-data") ? NULL : find_kind(reader);
    if (kind)
        return error_usage(err, "%s is a %s recording, and only bare samples can be sent",
                           reader->name, kind->name);
    const char *what = foreign_describe(reader);
    return what ? error_usage(err, "%s is %s", reader->name, what) : 0;
}

int recording_open(struct recording *recording, struct reader *reader, const struct config *config,
                   struct error *err)
{
    *recording = (struct recording){.kind = "raw",
                                    .pieces = memory_new(1, sizeof(struct piece)),
                                    .n_pieces = 1,
                                    .n_substreams = 1};
    recording->pieces->bytes = TO_THE_END;
    if (strcasecmp(config->input.protocol, "raw") == 0)
        return name_describe(recording, reader->name, config, err);
    const struct kind *kind = find_kind(reader);
    if (kind) {
        recording->kind = kind->name;
        return kind->open(recording, reader, config, err);
    }
    return recording_refuse_foreign(reader, err) < 0
               ? -1
               : name_describe(recording, reader->name, config, err);
}

void recording_free(struct recording *recording)
{
    archive_read_free(recording->archive);
    for (unsigned i = 0; recording->gaps && i < recording->n_substreams; i++)
        ranges_free(&recording->gaps[i]);
    free(recording->gaps);
    free(recording->channels);
    free(recording->checksum);
    free(recording->state);
    free(recording->pieces);
    free(recording->data_path);
}

struct context recording_context(const struct recording *recording, const struct piece *piece)
{
    struct context context = recording->context;
    context.known |= piece->has_frequency ? CONTEXT_FREQUENCY : 0;
    context.frequency_hz = piece->frequency_hz;
    context.channels = recording->channels;
    context.rate_hz = piece->rate_hz > 0 ? piece->rate_hz : context.rate_hz;
    return context;
}

ssize_t recording_read(struct recording *recording, struct reader *reader, void *buffer,
                       size_t bytes, struct error *err)
{
    ssize_t got = recording->archive ? archive_read_data(recording->archive, buffer, bytes)
                                     : reader_read(reader, buffer, bytes);
    if (got < 0 && recording->archive)
        return error_set(err, "cannot read %s: %s", reader->name,
                         archive_error_string(recording->archive));
    if (got < 0)
        return error_set(err, "cannot read %s: %m", reader->name);
    if (recording->checksum)
        checksum_add(recording->checksum, buffer, (size_t)got);
    return got;
}

void recording_seek(struct recording *recording, struct reader *reader, uint64_t bytes)
{
    free(recording->checksum);
    recording->checksum = NULL;
    reader_seek(reader, (off_t)bytes);
}

int recording_verify(struct recording *recording, struct reader *reader, struct error *err)
{
    /* Checksums, a zip file's too, cover any bytes after the samples. */
    uint8_t rest[4096];
    ssize_t got = recording->checksum || recording->archive;
    while (got > 0)
        got = recording_read(recording, reader, rest, sizeof(rest), err);
    if (got == 0 && recording->checksum && !checksum_matches(recording->checksum))
        return error_set(err,
                         "%s does not match its core:sha512, so the rows come from damaged or "
                         "changed samples; input.verify = false accepts that",
                         reader->name);
    return (int)got;
}

uint64_t recording_block_bytes(const struct recording *recording)
{
    const struct context *context = &recording->context;
    uint64_t samples =
        (uint64_t)MAX(context->interleave, 1) * channels_per_packet(&context->channelised) *
        MAX(context->channelised.count ? context->channelised.block : context->interleave_run, 1);
    return MAX(samples * format_sample_bits(context->format) / 8, 1);
}
