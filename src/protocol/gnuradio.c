/* GNU Radio's UDP sink on a little-endian host, with each of its three headers: none (bare), a
 * sequence number (numbered), or that and the datagram's length (sized). Each source is a
 * substream. */
#include "base/bytes.h"
#include "protocol/protocol.h"

enum {
    NUMBERED_BYTES = 8,
    SIZED_BYTES = 16, /* 10 bytes of fields, and the padding of a C structure */
};

static void parse_header(const struct parser *parser, const uint8_t *data, size_t bytes,
                         size_t header_bytes, struct packet *packet)
{
    if (bytes <= header_bytes) {
        packet_drop(packet, DROP_MALFORMED);
        return;
    }
    packet->payload = data + header_bytes;
    packet->bits = (uint32_t)(8 * (bytes - header_bytes));
    packet->substream = parser->source;
    /* Sequence numbers start at 1. The count starts at 0, so that it tells how many bytes came
     * before, and so where a split sample begins. */
    packet->count = load_le64(data) - 1;
}

static size_t sized_measure(const uint8_t *data, size_t bytes)
{
    size_t length = bytes >= SIZED_BYTES ? load_le32(data + 8) & 0xFFFF : 0;
    return length > SIZED_BYTES ? length : 0;
}

/* With all three headers, an empty datagram marks the end of the flow graph. */
static void sized_parse(struct parser *parser, const uint8_t *data, size_t bytes,
                        struct packet *packet)
{
    if (!bytes)
        packet->kind = PACKET_OTHER;
    else if (sized_measure(data, bytes) != bytes)
        packet_drop(packet, DROP_MALFORMED);
    else
        parse_header(parser, data, bytes, SIZED_BYTES, packet);
}

static void numbered_parse(struct parser *parser, const uint8_t *data, size_t bytes,
                           struct packet *packet)
{
    if (!bytes)
        packet->kind = PACKET_OTHER;
    else
        parse_header(parser, data, bytes, NUMBERED_BYTES, packet);
}

static void bare_parse(struct parser *parser, const uint8_t *data, size_t bytes,
                       struct packet *packet)
{
    if (!bytes)
        packet->kind = PACKET_OTHER;
    else
        protocol_raw.parse(parser, data, bytes, packet);
}

static size_t sized_write_header(const struct tx_packet *tx_packet, uint8_t *data)
{
    store_le64(store_le64(data, tx_packet->index + 1), SIZED_BYTES + tx_packet->payload_bits / 8);
    return SIZED_BYTES;
}

static int gnuradio_check(const struct config *config, struct error *err)
{
    return protocol_raw.check(config, err);
}

static struct counting numbered_counting(const struct input_config *input)
{
    return (struct counting){.bits = 64,
                             .unit = UNIT_PACKETS,
                             .scale = 1,
                             .shared = true,
                             .per_source = true,
                             .splits_samples = true};
}

static struct counting bare_counting(const struct input_config *input)
{
    return protocol_raw.counting(input);
}

const struct protocol_ops protocol_gnuradio_sized = {
    .name = "gnuradio",
    .payload_step = 1,
    .test_format = "cf32_le",
    .check = gnuradio_check,
    .counting = numbered_counting,
    .measure = sized_measure,
    .parse = sized_parse,
    .write_header = sized_write_header,
};

/* `wirefft send` does not write these two variants. */
const struct protocol_ops protocol_gnuradio_numbered = {
    .name = "gnuradio",
    .check = gnuradio_check,
    .counting = numbered_counting,
    .parse = numbered_parse,
};

const struct protocol_ops protocol_gnuradio_bare = {
    .name = "gnuradio",
    .check = gnuradio_check,
    .counting = bare_counting,
    .parse = bare_parse,
};
