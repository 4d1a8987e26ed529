#include "capture/fixed_packets.h"

#include "base/log.h"
#include "protocol/field.h"

enum {
    /* So many packets in a row may be another kind, and still leave their neighbours in step. */
    MAX_FOREIGN = 6,
    /* Packets whose counts are further apart than this are not neighbours. */
    NEAR_PACKETS = 256,
};

static size_t packet_bytes(const struct source *source)
{
    return (size_t)source->config->input.packet_bytes;
}

static bool matches_at(struct source *source, size_t at)
{
    const struct header_config *header = &source->config->input.header;
    return reader_peek(&source->reader, at + (size_t)header->bytes) &&
           header_matches(header, source->reader.next + at, (size_t)header->bytes);
}

/* Whether the file ends `at` bytes ahead, or a pipe's writer has paused there. It would not pause
 * in the middle of a packet, and the next may be a long time coming. */
static bool ends_at(struct reader *reader, size_t at)
{
    if (!reader_peek(reader, at))
        return false;
    return (reader->ahead == at && reader_has_paused(reader)) || !reader_peek(reader, at + 1);
}

/* A match of a byte or two also occurs among the samples, so the counts must be near too. */
static bool are_neighbours(struct source *source, size_t first, size_t second)
{
    const struct input_config *input = &source->config->input;
    struct counting counting = protocol_counter.counting(input);
    struct parser parser = {input};
    struct packet a = {0}, b = {0};
    if (!reader_peek(&source->reader, second + packet_bytes(source)))
        return false;
    protocol_counter.parse(&parser, source->reader.next + first, packet_bytes(source), &a);
    protocol_counter.parse(&parser, source->reader.next + second, packet_bytes(source), &b);
    __int128 bits = counting_units(&counting, counting_distance(&counting, a.count, b.count)) *
                    counting_unit_bits(counting.unit, a.bits, config_stride_bits(input));
    if (a.kind != PACKET_DATA || b.kind != PACKET_DATA || !input->header.counter.bytes)
        return a.kind == b.kind;
    return (bits || a.substream != b.substream) && bits % a.bits == 0 &&
           MAX(bits, -bits) <= (__int128)NEAR_PACKETS * a.bits;
}

/* Whether a packet begins `at` bytes ahead, as shown by a neighbour or by the end of the file. */
static bool is_packet_at(struct source *source, size_t at)
{
    if (!matches_at(source, at))
        return false;
    for (size_t i = 1, next = at + packet_bytes(source); i <= MAX_FOREIGN + 1;
         i++, next += packet_bytes(source))
        if (ends_at(&source->reader, next) ||
            (matches_at(source, next) && are_neighbours(source, at, next)))
            return true;
    return false;
}

/* Whether the next packet is followed by others at multiples of its length, or by the end. */
static bool is_in_step(struct source *source)
{
    struct reader *reader = &source->reader;
    size_t length = packet_bytes(source), header_bytes = (size_t)source->config->input.header.bytes;
    if (ends_at(reader, length) || !reader_peek(reader, length + header_bytes))
        return true;
    if (matches_at(source, length) &&
        (!reader_peek(reader, 2 * length) || are_neighbours(source, 0, length) ||
         (matches_at(source, 2 * length) && matches_at(source, 3 * length))))
        return true;
    for (size_t next = length; next <= (MAX_FOREIGN + 1) * length; next += length)
        if (ends_at(reader, next) || is_packet_at(source, next))
            return true;
    return false;
}

/* Returns the distance to the next packet. If there is none nearby, returns the distance searched,
 * which is a whole number of packets unless the file ends before. */
static size_t find_packet(struct source *source)
{
    size_t at = 1, most = READER_LOOKAHEAD / 4 / packet_bytes(source) * packet_bytes(source);
    while (at < most && reader_peek(&source->reader, at + 1) && !is_packet_at(source, at))
        at++;
    return at;
}

static size_t add_packets(struct source *source, struct block_writer *block_writer, size_t bytes)
{
    struct reader *reader = &source->reader;
    for (size_t at = 0; at < bytes; at += packet_bytes(source))
        block_writer_add(block_writer, reader->next + at, packet_bytes(source),
                         reader->offset + (off_t)at);
    return bytes;
}

size_t fixed_packets_list_next(struct source *source, struct block_writer *block_writer)
{
    struct reader *reader = &source->reader;
    size_t length = packet_bytes(source);
    if (!reader_peek(reader, length)) {
        if (!atomic_load(&block_writer->stop_ns))
            log_warning(
                "%s ends in the middle of a packet of input.packet_bytes; the whole packets "
                "before that were used",
                reader->name);
        block_writer_add_drop(block_writer, DROP_MALFORMED, reader->offset);
        return reader->ahead;
    }
    if (!source->config->input.header.n_matches || is_in_step(source))
        return add_packets(source, block_writer, length);
    size_t distance = find_packet(source);
    bool is_found = is_packet_at(source, distance);
    if (distance % length == 0 && (is_found || !matches_at(source, 0)))
        return add_packets(source, block_writer, distance);
    /* Bytes are missing or were added, and nothing says that this packet was spared. */
    log_repeating(
        LEVEL_WARNING,
        "%s is damaged at byte %jd, or input.packet_bytes is wrong; %zu bytes are skipped",
        reader->name, (intmax_t)reader->offset, distance);
    block_writer_add_drop(block_writer, DROP_MALFORMED, reader->offset);
    return distance;
}
