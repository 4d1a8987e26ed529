#include "protocol/protocol.h"

#include "base/bytes.h"
#include "config/channels.h"

#include <math.h>

enum {
    MAX_MERGED = 128,
    MAX_BUS_BYTES = 128,
    /* A shorter packet before zeros is more likely to be quiet samples that parse by chance. */
    MIN_PADDED_BYTES = 20,
    /* Counter bits that must match before a datagram is split at a length not seen before. */
    MIN_MATCHING_BITS = 24,
};

/* Hashes only the first 16 bytes of the payload, since they share a cache line with the header. */
static uint32_t fingerprint(const struct packet *packet)
{
    uint64_t words[2] = {0};
    if (packet->bits >= 8 * sizeof(words))
        memcpy(words, packet->payload, sizeof(words));
    else
        memcpy(words, packet->payload, packet->bits / 8);
    uint64_t mixed = words[0] * UINT64_C(0x9E3779B97F4A7C15);
    mixed = ((mixed ^ mixed >> 32) + words[1]) * UINT64_C(0xD6E8FEB86659FD93);
    return (uint32_t)(mixed >> 32);
}

__int128 counting_second(uint32_t seconds, long double rate_hz)
{
    long double whole_hz = floorl(rate_hz);
    return (__int128)whole_hz * seconds + (int64_t)floorl((rate_hz - whole_hz) * seconds + 0.5L);
}

uint32_t tx_packet_signal_id(const struct tx_packet *tx_packet)
{
    return tx_packet->substream / channels_groups(&tx_packet->input->channels);
}

uint64_t tx_packet_channel(const struct tx_packet *tx_packet)
{
    const struct input_config *input = tx_packet->input;
    int64_t channel = (int64_t)(tx_packet->substream % channels_groups(&input->channels)) *
                      input->channels.per_packet;
    return (uint64_t)(input->header.channel_first + channel / input->header.channel_scale);
}

void protocol_read(const struct protocol_ops *protocol, struct parser *parser, const uint8_t *data,
                   size_t bytes, struct packet *packet)
{
    packet->payload = data;
    protocol->parse(parser, data, bytes, packet);
    packet->header_bytes = (uint16_t)(packet->payload - data);
    if (packet->kind == PACKET_DATA)
        packet->fingerprint = fingerprint(packet);
}

/* An FPGA fills out the last word of its bus, with zeros or with whatever the bus held. */
static bool is_padding(const uint8_t *data, size_t used, size_t bytes)
{
    for (size_t word = 16; word <= MAX_BUS_BYTES; word *= 2)
        if (round_up(used, word) == bytes)
            return true;
    while (used < bytes && !data[used])
        used++;
    return used == bytes;
}

size_t protocol_whole_bytes(const struct protocol_ops *protocol, const uint8_t *data, size_t bytes)
{
    size_t at = 0, length;
    while (protocol->measure && at < bytes && (length = protocol->measure(data + at, bytes - at)) &&
           length <= bytes - at)
        at += length;
    return at == bytes || (at >= MIN_PADDED_BYTES && is_padding(data, at, bytes)) ? at : 0;
}

/* Whether cutting the datagram every `length` bytes gives packets with consecutive counts. */
static bool counts_are_consecutive(const struct protocol_ops *protocol, struct parser parser,
                                   const uint8_t *data, size_t bytes, size_t length)
{
    const struct input_config *input = parser.input;
    struct counting counting = protocol->counting(input);
    unsigned stride_bits = config_stride_bits(input);
    struct packet last = {0};
    for (size_t at = 0; at < bytes; at += length) {
        struct packet packet = {0};
        protocol->parse(&parser, data + at, length, &packet);
        __int128 bits =
            counting_units(&counting, counting_distance(&counting, last.count, packet.count)) *
            counting_unit_bits(counting.unit, packet.bits, stride_bits);
        /* Packets of different substreams may have the same count. Zero samples also read as count
         * 0, so accept that count only at a length seen before. */
        bool follows = (bits ? bits == packet.bits : packet.substream != last.substream) &&
                       (packet.count || length == parser.last_packet_bytes);
        if (packet.kind != PACKET_DATA || (at && !follows))
            return false;
        last = packet;
    }
    return true;
}

static size_t split_by_counter(const struct protocol_ops *protocol, const struct parser *parser,
                               const uint8_t *data, size_t bytes)
{
    struct counting counting = protocol->counting(parser->input);
    for (size_t count = 2; count <= MAX_MERGED && !counting.local && bytes; count++) {
        size_t length = bytes / count;
        if (bytes % count == 0 &&
            (length == parser->last_packet_bytes ||
             (count - 1) * counting.bits >= MIN_MATCHING_BITS) &&
            counts_are_consecutive(protocol, *parser, data, bytes, length))
            return length;
    }
    return bytes;
}

size_t protocol_split(const struct protocol_ops *protocol, struct parser *parser,
                      const uint8_t *data, size_t *bytes, bool is_captured)
{
    if (protocol->measure) {
        size_t length = protocol->measure(data, *bytes);
        size_t whole = length < *bytes ? protocol_whole_bytes(protocol, data, *bytes) : 0;
        *bytes = whole ? whole : *bytes;
        return whole ? length : *bytes;
    }
    if (is_captured && *bytes != parser->last_packet_bytes)
        return parser->last_packet_bytes = split_by_counter(protocol, parser, data, *bytes);
    return *bytes;
}

unsigned protocol_needed_context(const struct config *config)
{
    return (config->input.sample_rate > 0 ? 0 : CONTEXT_RATE) |
           (config->input.format.bits ? 0 : CONTEXT_FORMAT) |
           (config->fft.calibration.from_context ? CONTEXT_REFERENCE : 0);
}

unsigned protocol_interleave(const struct config *config, const struct context *context)
{
    bool is_given = context && context->known & CONTEXT_INTERLEAVE &&
                    !config_is_set(config, &config->input.interleave) &&
                    (!config->input.channels.count || context->channelised.count);
    return is_given ? context->interleave : (unsigned)config->input.interleave;
}
