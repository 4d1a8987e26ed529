#include "capture/lookahead.h"

enum {
    HEADER_BYTES = 128,     /* enough for any protocol to find a packet's length */
    FILL_HEADER_BYTES = 16, /* a run of fill pattern may follow a header this long */
    MAX_PACKETS = 1024,

    /* A plausible length proves little: any bytes can parse as one, and steady samples repeat it.
     * So packets score by following each other, until the sum is clear. */
    SCORE_FOLLOWS = 3,
    SCORE_DIFFERS = -1,
    ACCEPTED_SCORE = 12,
    REJECTED_SCORE = -8,
};

size_t lookahead_stated_length(const struct protocol_ops *protocol, struct reader *reader,
                               size_t at)
{
    reader_peek(reader, at + HEADER_BYTES);
    return reader->ahead > at
               ? protocol->measure(reader->next + at, MIN(reader->ahead - at, HEADER_BYTES))
               : 0;
}

size_t lookahead_packet_length(const struct protocol_ops *protocol, struct reader *reader,
                               size_t at)
{
    size_t length = lookahead_stated_length(protocol, reader, at);
    return length <= MAX_DATAGRAM && reader_peek(reader, at + length) ? length : 0;
}

size_t lookahead_fill_bytes(const struct protocol_ops *protocol, struct reader *reader, size_t at,
                            size_t most)
{
    if (!protocol->measure_fill || !reader_peek(reader, at + MIN_FILL_BYTES) ||
        protocol->measure_fill(reader->next + at, MIN_FILL_BYTES) < MIN_FILL_BYTES)
        return 0;
    reader_peek(reader, at + most);
    return protocol->measure_fill(reader->next + at, MIN(reader->ahead - at, most));
}

struct evidence {
    struct packet last[MAX_SUBSTREAMS]; /* of each substream */
    unsigned n_substreams, n_packets;
    int64_t step; /* of the count, or 0 */
    int score;
    bool has_differed;
};

static bool follows(struct evidence *evidence, const struct counting *counting,
                    const struct packet *last, const struct packet *packet)
{
    int64_t step = counting_distance(counting, last->count, packet->count),
            expected = counting->unit == UNIT_PACKETS ? 1 : evidence->step;
    evidence->step = step;
    /* Some senders leave the count at 0, and only their timestamps advance. */
    if (step == 0)
        return packet->timestamp.is_utc && packet->bits == last->bits &&
               packet->timestamp.seconds == last->timestamp.seconds &&
               packet->timestamp.fraction > last->timestamp.fraction && !packet->count;
    return step > 0 && (step == expected || !expected) &&
           (packet->bits == last->bits || counting->padded);
}

static void weigh(struct evidence *evidence, const struct counting *counting,
                  const struct packet *packet)
{
    struct packet *last = evidence->last, *end = last + evidence->n_substreams;
    while (last < end && last->substream != packet->substream)
        last++;
    bool is_new = last == end;
    bool fits = is_new ? !evidence->n_packets || packet->bits == evidence->last->bits
                       : follows(evidence, counting, last, packet);
    evidence->score += !fits                        ? SCORE_DIFFERS
                       : is_new                     ? 0
                       : packet->bits == last->bits ? SCORE_FOLLOWS
                                                    : 1;
    evidence->has_differed |= !fits;
    evidence->n_packets++;
    if (last < evidence->last + MAX_SUBSTREAMS) {
        *last = *packet;
        evidence->n_substreams += is_new;
    }
}

bool lookahead_has_packets(const struct protocol_ops *protocol, struct reader *reader,
                           const struct input_config *input)
{
    if (lookahead_fill_bytes(protocol, reader, FILL_HEADER_BYTES, MIN_FILL_BYTES))
        return true;
    struct parser parser = {.input = input};
    struct counting counting = protocol->counting(input);
    struct evidence evidence = {0};
    size_t at = 0, length;
    for (unsigned count = 0; (length = lookahead_packet_length(protocol, reader, at));
         at += length) {
        struct packet packet = {0};
        protocol->parse(&parser, reader->next + at, length, &packet);
        if (packet.kind == PACKET_DATA && length >= HEADER_BYTES / 2)
            weigh(&evidence, &counting, &packet);
        if (evidence.score >= ACCEPTED_SCORE || evidence.score <= REJECTED_SCORE ||
            ++count == MAX_PACKETS)
            return evidence.score > 0;
    }
    /* The packets ended with the input or the lookahead, or else at damage. */
    size_t next = evidence.last->bits / 8 + HEADER_BYTES;
    if (evidence.n_packets >= 2 && !reader_peek(reader, at + next))
        return evidence.score > 0 || !evidence.has_differed;
    return evidence.score >= 2 * SCORE_FOLLOWS;
}
