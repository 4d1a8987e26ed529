/* A file or pipe of bare packets that give their own lengths, as VDIF and VITA recorders write. */
#include "base/log.h"
#include "base/memory.h"
#include "capture/recording/recording.h"
#include "capture/seek.h"
#include "capture/source.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum {
    PACKETS_PER_TURN = 64,
    HEADER_BYTES = 128, /* enough for any protocol to measure a packet */
    SNIFFED_PACKETS = 12,
};

static const struct {
    const struct protocol_ops *protocol;
    const char *suffix;
} kinds[] = {{&protocol_spead, ".spead"}, {&protocol_vdif, ".vdif"}, {&protocol_vita49, ".vrt"}};

struct packet_file {
    size_t usual_bytes; /* of two packets in a row; 0 until there were such */
    struct seek_range seek;
};

/* What the header `at` bytes ahead claims, whether or not the file holds that much. */
static size_t claimed_at(const struct protocol_ops *protocol, struct reader *reader, size_t at)
{
    reader_peek(reader, at + HEADER_BYTES);
    return reader->ahead > at
               ? protocol->measure(reader->next + at, MIN(reader->ahead - at, HEADER_BYTES))
               : 0;
}

/* The length of the whole packet there, or 0. */
static size_t packet_at(const struct protocol_ops *protocol, struct reader *reader, size_t at)
{
    size_t length = claimed_at(protocol, reader, at);
    return length <= MAX_DATAGRAM && reader_peek(reader, at + length) ? length : 0;
}

/* Any bytes may claim a length, and steady samples claim the same again and again. Packets have two
 * data packets of one size among their first, with headers that differ. */
static bool sniff(const struct protocol_ops *protocol, struct source *source)
{
    struct reader *reader = &source->reader;
    struct parser parser = {.input = &source->config->input};
    size_t at = 0, last_at = 0, last_bytes = 0;
    for (size_t count = 0, length;
         count < SNIFFED_PACKETS && (length = packet_at(protocol, reader, at));
         count++, at += length) {
        struct packet packet = {0};
        protocol->parse(&parser, reader->next + at, length, &packet);
        if (packet.kind != PACKET_DATA)
            continue;
        size_t header_bytes = MIN((size_t)(packet.payload - reader->next) - at, length);
        if (length == last_bytes && length >= HEADER_BYTES / 2)
            return memcmp(reader->next + at, reader->next + last_at, header_bytes) != 0 &&
                   (packet_at(protocol, reader, at + length) ||
                    !reader_peek(reader, at + 2 * length));
        last_at = at;
        last_bytes = length;
    }
    return false;
}

static bool file_recognises(struct source *source)
{
    const struct input_config *input = &source->config->input;
    bool is_auto = strcasecmp(input->protocol, "auto") == 0 && !input->header.bytes;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (is_auto ? text_ends_with(source->name, kinds[i].suffix)
                    : strcasecmp(input->protocol, kinds[i].protocol->name) == 0)
            source->caps.protocol = kinds[i].protocol;

    /* Looking ahead would hold up a slow pipe whose samples are fully described. */
    bool may_sniff = is_auto && !recording_is_named(source->name) &&
                     (source->reader.is_regular || !input->format.bits || input->sample_rate == 0);
    for (size_t i = 0; i < COUNT_OF(kinds) && may_sniff && !source->caps.protocol; i++)
        if (sniff(kinds[i].protocol, source))
            source->caps.protocol = kinds[i].protocol;
    return source->caps.protocol;
}

static int file_check(struct source *source, struct error *err)
{
    const struct protocol_ops *protocol = source->caps.protocol;
    size_t length = claimed_at(protocol, &source->reader, 0);
    if (!length)
        return error_usage(err,
                           "%s needs packets, and %s is neither a capture nor starts with one; "
                           "`wirefft inspect` says what it is",
                           protocol->name, source->reader.name);
    if (length > MAX_DATAGRAM)
        return error_usage(err,
                           "read as %s, %s starts with a packet of %zu bytes, and the most is %d",
                           protocol->name, source->reader.name, length, MAX_DATAGRAM);
    return 0;
}

static int file_open(struct source *source, struct error *err)
{
    struct packet_file *file = memory_new(1, sizeof(*file));
    file->seek = seek_plan(source);
    source->state = file;
    return 0;
}

/* Whether a packet lies there that is of the usual size or is followed by a header. */
static bool is_sound(const struct source *source, struct reader *reader, size_t at)
{
    const struct packet_file *file = source->state;
    size_t length = packet_at(source->caps.protocol, reader, at);
    if (!length || length == file->usual_bytes || !reader_peek(reader, at + length + 1))
        return length;
    size_t next = claimed_at(source->caps.protocol, reader, at + length);
    return next && next <= MAX_DATAGRAM;
}

/* Bytes to the next place that is surely a packet, or to where the search ended. */
static size_t find_footing(const struct source *source, struct reader *reader, bool *is_found)
{
    const struct packet_file *file = source->state;
    size_t at = 1;
    for (*is_found = false; at < READER_LOOKAHEAD / 2 && reader_peek(reader, at + 1); at++) {
        size_t length = packet_at(source->caps.protocol, reader, at);
        *is_found = length && (!file->usual_bytes || length == file->usual_bytes) &&
                    (packet_at(source->caps.protocol, reader, at + length) == length ||
                     !reader_peek(reader, at + length + 1));
        if (*is_found)
            break;
    }
    return at;
}

/* Lists the next packet, or the damage before it, and returns the bytes dealt with. With no arrival
 * times, the offset is what keeps several files in step. */
static size_t take_next(struct source *source, struct block_writer *block_writer)
{
    struct packet_file *file = source->state;
    struct reader *reader = &source->reader;
    const struct protocol_ops *protocol = source->caps.protocol;
    size_t length = is_sound(source, reader, 0) ? packet_at(protocol, reader, 0) : 0;
    if (length && packet_at(protocol, reader, length) == length)
        file->usual_bytes = length;

    bool is_found = false;
    size_t footing = length && is_sound(source, reader, length)
                         ? length
                         : find_footing(source, reader, &is_found);
    /* If the packets after it are out of step, its own end may be what is missing. */
    if (length && (!is_found || footing % length == 0)) {
        block_writer_add(block_writer, reader->next, length, reader->offset);
        return length;
    }
    if (!is_found && reader->at_end && claimed_at(protocol, reader, 0) > reader->ahead)
        log_warning(
            "%s is truncated in the middle of a packet; the whole packets before the cut were used",
            reader->name);
    else if (!atomic_load(&block_writer->stop_ns))
        log_repeating(LEVEL_WARNING, "%s is damaged at byte %jd; %zu bytes are skipped",
                      reader->name, (intmax_t)reader->offset, footing);
    block_writer_add_drop(block_writer, DROP_MALFORMED, reader->offset);
    block_writer_report_loss(block_writer, 1);
    return footing;
}

static int file_receive(struct source *source, struct block_writer *block_writer, struct error *err)
{
    struct packet_file *file = source->state;
    struct reader *reader = &source->reader;
    reader->block_writer = block_writer;
    for (int i = 0;
         i < (markers_have_ended(&source->markers) ? PACKETS_PER_TURN / 4 : PACKETS_PER_TURN);
         i++) {
        if (atomic_load(&block_writer->stop_ns) || !reader_peek(reader, 1)) {
            errno = reader->failure;
            return errno ? error_set(err, "cannot read %s: %m", reader->name) : 0;
        }
        if (file->seek.to > reader->offset && reader->offset >= file->seek.from) {
            block_writer_add_marker(block_writer, MARKER_SEEK, reader->offset);
            reader_seek(reader, file->seek.to - reader->offset);
            continue;
        }
        markers_pass(&source->markers, block_writer, reader->offset, reader->offset);
        size_t bytes = take_next(source, block_writer);
        reader_skip(reader, bytes);
    }
    return 1;
}

static void file_close(struct source *source)
{
    free(source->state);
}

const struct source_ops source_packet_file = {
    .recognises = file_recognises,
    .has_packets = true,
    .check = file_check,
    .open = file_open,
    .receive = file_receive,
    .close = file_close,
};
