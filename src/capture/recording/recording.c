/* Chooses the parser for a recording, and reads its samples from the file or archive. */
#include "capture/recording/kinds.h"

#include "base/memory.h"

#include <archive.h>
#include <stdlib.h>
#include <strings.h>

bool recording_is_named(const char *path)
{
    return sigmf_is_named(path) || name_format(path).bits || text_ends_with(path, ".wav");
}

/* Taking a container's headers for samples would give a plausible, wrong spectrum. */
static int refuse_containers(struct reader *reader, struct error *err)
{
    static const struct {
        const char *magic, *suffix, *what;
    } containers[] = {
        {NULL, ".pcap", "not a pcap or pcapng capture, despite its name"},
        {NULL, ".pcapng", "not a pcap or pcapng capture, despite its name"},
        {NULL, ".wav", "not a WAV file, despite its name"},
        {"\x1F\x8B\x08", NULL, "gzip data; pipe it in through zcat"},
        {"\x28\xB5\x2F\xFD", NULL, "zstd data; pipe it in through zstdcat"},
        {"\xFD"
         "7zXZ",
         NULL, "xz data; pipe it in through xzcat"},
        {"\x93NUMPY", NULL, "a NumPy array, which wirefft does not read"},
        {NULL, ".fil", "a filterbank, which holds spectra and not samples"},
    };
    for (size_t i = 0; i < COUNT_OF(containers); i++)
        if (containers[i].magic ? reader_starts_with(reader, containers[i].magic)
                                : text_ends_with(reader->name, containers[i].suffix))
            return error_usage(err, "%s is %s (input.protocol = \"raw\" reads it as bare samples)",
                               reader->name, containers[i].what);
    return 0;
}

int recording_open(struct recording *recording, struct reader *reader, const struct config *config,
                   struct error *err)
{
    *recording = (struct recording){
        .kind = "raw", .pieces = memory_new(1, sizeof(struct piece)), .n_pieces = 1};
    recording->pieces->bytes = TO_THE_END;
    if (strcasecmp(config->input.protocol, "raw") == 0)
        return name_describe(recording, reader->name, config, err);
    if (sigmf_is_named(reader->name))
        return sigmf_open(recording, reader, config, err);
    if (wav_recognises(reader))
        return wav_open(recording, reader, config, err);
    return refuse_containers(reader, err) < 0 ? -1
                                              : name_describe(recording, reader->name, config, err);
}

void recording_free(struct recording *recording)
{
    archive_read_free(recording->archive);
    free(recording->pieces);
    free(recording->data_path);
}

struct context recording_context(const struct recording *recording, size_t piece)
{
    struct context context = recording->context;
    context.known |= recording->pieces[piece].has_frequency ? CONTEXT_FREQUENCY : 0;
    context.frequency_hz = recording->pieces[piece].frequency_hz;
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
    return got < 0 ? error_set(err, "cannot read %s: %m", reader->name) : got;
}
