/* A file or pipe of bare samples, read straight into the block. */
#include "capture/source.h"

#include <strings.h>

enum {
    /* Large enough to make the system call cheap, small enough to notice a stop. */
    READ_BYTES = 1 << 20,
};

static bool raw_recognises(const struct reader *reader)
{
    return true;
}

/* Taking a container's headers for samples would give a plausible, wrong spectrum. */
static int raw_check(const struct source *source, struct error *err)
{
    static const struct {
        const char *magic, *suffix, *what;
    } containers[] = {
        {NULL, ".pcap", "not a pcap or pcapng capture, despite its name"},
        {NULL, ".pcapng", "not a pcap or pcapng capture, despite its name"},
        {"\x1F\x8B\x08", NULL, "gzip data; pipe it in through zcat"},
        {"\x28\xB5\x2F\xFD", NULL, "zstd data; pipe it in through zstdcat"},
        {"\x93NUMPY", NULL, "a NumPy array, which wirefft does not read"},
        {"RIFF", NULL, "a WAV file, which wirefft does not read"},
        {NULL, ".fil", "a filterbank, which holds spectra and not samples"},
        {NULL, ".vdif", "VDIF, which wirefft does not read"},
        {NULL, ".sigmf", "a SigMF archive, which wirefft does not read"},
        {NULL, ".sigmf-meta",
         "SigMF metadata; name the .sigmf-data file, with --format and --rate"},
    };
    if (strcasecmp(source->config->input.protocol, "raw") == 0)
        return 0;
    for (size_t i = 0; i < COUNT_OF(containers); i++)
        if (containers[i].magic ? reader_starts_with(&source->reader, containers[i].magic)
                                : text_ends_with(source->name, containers[i].suffix))
            return error_usage(err, "%s is %s (input.protocol = \"raw\" reads it as bare samples)",
                               source->reader.name, containers[i].what);
    return 0;
}

static int raw_open(struct source *source, struct error *err)
{
    return 0;
}

static int raw_pump(struct source *source, struct intake *intake, struct error *err)
{
    size_t room;
    uint8_t *data = intake_room(intake, 1, &room);
    if (!data || atomic_load(&intake->stop_ns))
        return 0;
    source->reader.intake = intake;
    ssize_t got = reader_read(&source->reader, data, MIN(room, READ_BYTES));
    if (got < 0)
        return error_set(err, "cannot read %s: %m", source->reader.name);

    /* With no arrival times, the offset in the file is what keeps several files in step. */
    for (size_t at = 0; at < (size_t)got; at += MAX_DATAGRAM)
        intake_add(intake, data + at, MIN((size_t)got - at, MAX_DATAGRAM),
                   (int64_t)intake->parser.bytes_seen);
    return got > 0;
}

static void raw_close(struct source *source)
{
}

const struct source_ops source_raw_file = {
    .recognises = raw_recognises,
    .check = raw_check,
    .open = raw_open,
    .pump = raw_pump,
    .close = raw_close,
};
