/* The source for a file or pipe of bare packets: back to back, without network headers, each
 * stating its own length, as VDIF and VITA recorders write them, or all of input.packet_bytes. */
#include "base/log.h"
#include "base/memory.h"
#include "capture/fixed_packets.h"
#include "capture/lookahead.h"
#include "capture/recording/recording.h"
#include "capture/seek.h"
#include "capture/source.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum {
    PACKETS_PER_CALL = 64,
    /* Judging a packet takes a look at the two that follow, and at the header after those. */
    JUDGED_PACKETS = 4,
    PREFETCH_PACKETS = 8,
};

static const struct {
    const struct protocol_ops *protocol;
    const char *suffix;
} kinds[] = {{&protocol_spead, ".spead"}, {&protocol_vdif, ".vdif"}, {&protocol_vita49, ".vrt"}};

struct packet_file {
    size_t usual_bytes; /* the last size that two consecutive packets shared; 0 until then */
    struct seek_range seek;
};

static bool file_recognises(struct source *source)
{
    const struct input_config *input = &source->config->input;
    if (input->packet_bytes) {
        source->caps.protocol = &protocol_counter;
        return true;
    }
    bool is_auto = strcasecmp(input->protocol, "auto") == 0 && !input->header.bytes;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (is_auto ? text_ends_with(source->name, kinds[i].suffix)
                    : strcasecmp(input->protocol, kinds[i].protocol->name) == 0)
            source->caps.protocol = kinds[i].protocol;

    bool may_be_packets = is_auto && !recording_is_recognised(&source->reader);
    for (size_t i = 0; i < COUNT_OF(kinds) && may_be_packets && !source->caps.protocol; i++)
        if (lookahead_has_packets(kinds[i].protocol, &source->reader, input))
            source->caps.protocol = kinds[i].protocol;
    return source->caps.protocol;
}

static int file_check(struct source *source, struct error *err)
{
    const struct protocol_ops *protocol = source->caps.protocol;
    if (!protocol->measure)
        return recording_refuse_foreign(&source->reader, err);
    size_t length = lookahead_stated_length(protocol, &source->reader, 0);
    if (lookahead_fill_bytes(protocol, &source->reader, 0, MIN_FILL_BYTES))
        return 0;
    if (recording_refuse_foreign(&source->reader, err) < 0)
        return -1;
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
    file->usual_bytes = (size_t)source->config->input.packet_bytes;
    if (!file->usual_bytes)
        file->seek = seek_plan(source);
    source->state = file;
    return source_start_readers(source, err);
}

/* Returns whether a complete packet lies `at` bytes ahead that has the usual size, ends the file or
 * is followed by another header. */
static bool is_plausible_packet(const struct source *source, struct reader *reader, size_t at)
{
    const struct packet_file *file = source->state;
    size_t length = lookahead_packet_length(source->caps.protocol, reader, at);
    if (!length || length == file->usual_bytes || !reader_peek(reader, at + length + 1) ||
        lookahead_fill_bytes(source->caps.protocol, reader, at + length, MIN_FILL_BYTES))
        return length;
    size_t next = lookahead_stated_length(source->caps.protocol, reader, at + length);
    return next && next <= MAX_DATAGRAM;
}

/* Resynchronises after damage. Returns the distance to the next packet that has the usual size and
 * is followed by one of equal size or by the end of the file. If there is none, clears `is_found`
 * and returns the distance searched. */
static size_t find_resync(const struct source *source, struct reader *reader, bool *is_found)
{
    const struct packet_file *file = source->state;
    size_t at = 1;
    for (*is_found = false; at < READER_LOOKAHEAD / 2 && reader_peek(reader, at + 1); at++) {
        size_t length = lookahead_packet_length(source->caps.protocol, reader, at);
        *is_found =
            length && (!file->usual_bytes || length == file->usual_bytes) &&
            (lookahead_packet_length(source->caps.protocol, reader, at + length) == length ||
             !reader_peek(reader, at + length + 1));
        if (*is_found)
            break;
    }
    return at;
}

/* Whether the writer has paused after a few more whole packets, the next of which is then taken
 * without waiting for those that would confirm it. */
static bool is_before_pause(const struct source *source, struct reader *reader)
{
    size_t usual = ((const struct packet_file *)source->state)->usual_bytes;
    return usual && reader->ahead <= JUDGED_PACKETS * usual && reader->ahead % usual == 0 &&
           source->caps.protocol->measure(reader->next, reader->ahead) == usual &&
           reader_has_paused(reader);
}

/* Lists the next packet, or one drop for the damaged bytes before it, and returns the bytes
 * consumed. The file offset serves as the arrival time, so that several files are merged in
 * step. */
static size_t list_next_packet(struct source *source, struct block_writer *block_writer)
{
    struct packet_file *file = source->state;
    struct reader *reader = &source->reader;
    const struct protocol_ops *protocol = source->caps.protocol;
    if (!protocol->measure)
        return fixed_packets_list_next(source, block_writer);
    size_t fill = lookahead_fill_bytes(
        protocol, reader, 0, file->usual_bytes ? file->usual_bytes : READER_LOOKAHEAD / 2);
    if (fill) {
        block_writer_add_drop(block_writer, DROP_INVALID, reader->offset);
        return fill;
    }
    if (is_before_pause(source, reader)) {
        block_writer_add(block_writer, reader->next, file->usual_bytes, reader->offset);
        return file->usual_bytes;
    }
    size_t length =
        is_plausible_packet(source, reader, 0) ? lookahead_packet_length(protocol, reader, 0) : 0;
    if (length && lookahead_packet_length(protocol, reader, length) == length)
        file->usual_bytes = length;

    bool is_found = false;
    size_t resync_bytes = length && (is_plausible_packet(source, reader, length) ||
                                     lookahead_fill_bytes(protocol, reader, length, MIN_FILL_BYTES))
                              ? length
                              : find_resync(source, reader, &is_found);
    /* Accept the packet unless the next good one starts at a distance that is not a multiple of its
     * length. In that case this packet may itself be cut short. */
    if (length && (!is_found || resync_bytes % length == 0)) {
        block_writer_add(block_writer, reader->next, length, reader->offset);
        return length;
    }
    if (!is_found && reader->at_end && lookahead_stated_length(protocol, reader, 0) > reader->ahead)
        log_warning(
            "%s is truncated in the middle of a packet; the whole packets before the cut were used",
            reader->name);
    else if (!atomic_load(&block_writer->stop_ns))
        log_repeating(LEVEL_WARNING, "%s is damaged at byte %jd; %zu bytes are skipped",
                      reader->name, (intmax_t)reader->offset, resync_bytes);
    block_writer_add_drop(block_writer, DROP_MALFORMED, reader->offset);
    block_writer_report_loss(block_writer, 1);
    return resync_bytes;
}

/* Reads the rest of the block at once, and lists the packets where they lie while the later ones
 * are still being read. Returns false if that is not worth while here. */
static bool list_in_bulk(struct source *source, struct block_writer *block_writer)
{
    const struct packet_file *file = source->state;
    struct reader *reader = &source->reader;
    size_t margin = JUDGED_PACKETS * MAX(file->usual_bytes, KIB),
           least = reader->ahead + 2 * margin, bytes;
    if (!reader->pool || !file->usual_bytes || file->seek.to > reader->offset ||
        markers_have_ended(&source->markers) || least > block_writer->ring->block_bytes ||
        MIN(reader->size - reader->offset, markers_distance(&source->markers, reader->offset)) <
            (off_t)least)
        return false;
    uint8_t *space = block_writer_reserve(block_writer, least, &bytes);
    size_t padding = space ? reader_padding(reader, space, bytes - least) : 0;
    bytes = MIN(bytes - padding, (size_t)markers_distance(&source->markers, reader->offset));
    bytes =
        MIN(bytes, (block_writer->ring->max_packets - block_writer->listed) * file->usual_bytes);
    if (!space || bytes < least)
        return false;
    off_t begin = reader->offset;
    reader_begin_bulk(reader, space + padding, bytes);
    while (reader_bulk_left(reader) >= margin &&
           reader->offset - begin + (off_t)margin <= (off_t)bytes) {
        /* Another processor may have written the headers. */
        __builtin_prefetch(reader->next + PREFETCH_PACKETS * file->usual_bytes);
        __builtin_prefetch(reader->next + PREFETCH_PACKETS * file->usual_bytes + 64);
        reader_skip(reader, list_next_packet(source, block_writer));
    }
    reader_end_bulk(reader);
    return reader->offset > begin;
}

static int file_receive(struct source *source, struct block_writer *block_writer, struct error *err)
{
    struct packet_file *file = source->state;
    struct reader *reader = &source->reader;
    reader->block_writer = block_writer;
    if (!atomic_load(&block_writer->stop_ns) && list_in_bulk(source, block_writer))
        return 1;
    for (int i = 0;
         i < (markers_have_ended(&source->markers) ? PACKETS_PER_CALL / 4 : PACKETS_PER_CALL);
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
        size_t bytes = list_next_packet(source, block_writer);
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
