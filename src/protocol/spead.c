/* SPEAD-64-48, as MeerKAT sends it. A digitiser's heap is one packet, and each polarisation is a
 * substream. An F-engine's has some channels of one antenna, and each of its packets repeats all
 * items, so that it can be placed by itself. */
#include "base/bytes.h"
#include "config/channels.h"
#include "protocol/protocol.h"

enum {
    MAGIC = 0x53040206,
    ITEM_BYTES = 8, /* also the size of the header before the items */
    VALUE_BITS = 48,
    IS_IMMEDIATE = 0x8000,
    /* What MeerKAT's digitisers send. */
    USUAL_BITS = 10,
    USUAL_SAMPLES = 4096,
};

enum item_id {
    ITEM_HEAP = 1,
    ITEM_HEAP_BYTES,
    ITEM_HEAP_OFFSET,
    ITEM_PAYLOAD_BYTES,
    ITEM_DESCRIPTOR,
    ITEM_CONTROL,
    ITEM_TIMESTAMP = 0x1600,
    ITEM_DIGITISER = 0x3101,
    ITEM_STATUS = 0x3102,
    ITEM_SAMPLES = 0x3300,
    ITEM_ANTENNA = 0x4101,
    ITEM_FIRST_CHANNEL = 0x4103,
    ITEM_CHANNELS = 0x4300,
};

static const uint64_t absent = UINT64_MAX;
/* With this bit, a format code is the size of a heap of channels. */
static const uint64_t has_channels = UINT64_C(1) << 63, max_heap_bytes = 1 << 28;

static size_t header_bytes(const uint8_t *data)
{
    return ITEM_BYTES * (1 + (size_t)load_be16(data + 6));
}

static uint64_t item_value(const uint8_t *item)
{
    return load_be64(item) & low_bits(VALUE_BITS);
}

/* Returns the item's value, or `absent`. `id` includes IS_IMMEDIATE to find an immediate value, and
 * omits it to find an offset into the payload. */
static uint64_t find_item(const uint8_t *data, unsigned id)
{
    for (size_t at = ITEM_BYTES, end = header_bytes(data); at < end; at += ITEM_BYTES)
        if (load_be16(data + at) == id)
            return item_value(data + at);
    return absent;
}

static size_t spead_measure(const uint8_t *data, size_t bytes)
{
    if (bytes < ITEM_BYTES || load_be32(data) != MAGIC || header_bytes(data) > bytes)
        return 0;
    uint64_t payload_bytes = find_item(data, IS_IMMEDIATE | ITEM_PAYLOAD_BYTES);
    return payload_bytes == absent ? 0 : header_bytes(data) + payload_bytes;
}

/* Returns where the payload item at `begin` ends: at the next item, or else at `end`. */
static uint64_t item_end(const uint8_t *data, uint64_t begin, uint64_t end)
{
    for (size_t at = ITEM_BYTES; at < header_bytes(data); at += ITEM_BYTES) {
        unsigned id = load_be16(data + at);
        if (id && !(id & IS_IMMEDIATE) && item_value(data + at) > begin)
            end = MIN(end, item_value(data + at));
    }
    return end;
}

/* The count is of bytes, times the timestamp's divisor, so that a packet's offset can be added. */
static void parse_channels(const struct input_config *input, const uint8_t *data, size_t bytes,
                           struct packet *packet)
{
    uint64_t payload_bytes = bytes - header_bytes(data),
             ticks = find_item(data, IS_IMMEDIATE | ITEM_TIMESTAMP),
             offset = find_item(data, IS_IMMEDIATE | ITEM_HEAP_OFFSET),
             heap_bytes = find_item(data, IS_IMMEDIATE | ITEM_HEAP_BYTES),
             antenna = find_item(data, IS_IMMEDIATE | ITEM_ANTENNA),
             first = find_item(data, IS_IMMEDIATE | ITEM_FIRST_CHANNEL);
    heap_bytes = heap_bytes == absent ? payload_bytes : heap_bytes;
    unsigned __int128 count =
        (unsigned __int128)ticks * (config_stride_bits(input) / 8) +
        (unsigned __int128)offset * (uint64_t)MAX(input->header.counter_divisor, 1);
    if (ticks == absent || first == absent || !payload_bytes || heap_bytes > max_heap_bytes ||
        offset > heap_bytes || payload_bytes > heap_bytes - offset || count > UINT64_MAX) {
        packet_drop(packet, DROP_MALFORMED);
    } else if (!channels_find_substream(input, antenna == absent ? 0 : antenna, first,
                                        &packet->substream)) {
        packet_drop(packet, DROP_FOREIGN);
    } else {
        packet->payload = data + header_bytes(data);
        packet->bits = (uint32_t)(8 * payload_bytes);
        packet->count = (uint64_t)count;
        packet->block_offset = (uint32_t)offset;
        packet->format_code = has_channels | heap_bytes;
    }
}

static void spead_parse(struct parser *parser, const uint8_t *data, size_t bytes,
                        struct packet *packet)
{
    if (!bytes || spead_measure(data, bytes) != bytes) {
        packet_drop(packet, bytes >= 4 && load_be32(data) == MAGIC ? DROP_MALFORMED : DROP_FOREIGN);
        return;
    }
    bool is_channelised = parser->input->channels.count;
    if (is_channelised && find_item(data, ITEM_CHANNELS) == 0) {
        parse_channels(parser->input, data, bytes, packet);
        return;
    }
    uint64_t begin = is_channelised ? absent : find_item(data, ITEM_SAMPLES),
             payload_bytes = bytes - header_bytes(data);
    uint64_t offset = find_item(data, IS_IMMEDIATE | ITEM_HEAP_OFFSET);
    if (begin == absent) {
        if (find_item(data, ITEM_DESCRIPTOR) != absent ||
            find_item(data, IS_IMMEDIATE | ITEM_CONTROL) != absent)
            packet->kind = PACKET_OTHER;
        else
            packet_drop(packet, DROP_FOREIGN);
        return;
    }

    uint64_t heap_bytes = find_item(data, IS_IMMEDIATE | ITEM_HEAP_BYTES);
    uint64_t digitiser = find_item(data, IS_IMMEDIATE | ITEM_DIGITISER);
    packet->count = find_item(data, IS_IMMEDIATE | ITEM_TIMESTAMP);
    if (packet->count == absent || offset != 0 || begin >= payload_bytes ||
        (heap_bytes != absent && heap_bytes != payload_bytes)) {
        packet_drop(packet, DROP_MALFORMED);
        return;
    }
    packet->payload = data + header_bytes(data) + begin;
    packet->bits = (uint32_t)(8 * (item_end(data, begin, payload_bytes) - begin));
    packet->substream = digitiser == absent ? 0 : digitiser & 1;
    /* No item gives the width of a sample, but a new width changes the size of a heap. */
    packet->format_code = packet->bits;
}

static void spead_read_context(const struct packet *packet, struct context *context)
{
    if (packet->format_code & has_channels) {
        *context = (struct context){.heap_bytes = (uint32_t)packet->format_code};
        return;
    }
    *context = (struct context){.known = CONTEXT_FORMAT,
                                .format = {.bits = USUAL_BITS, .big_endian = true},
                                .packet_bits = (uint32_t)packet->format_code};
}

/* Returns the width of a sample if a heap holds this many, or 0 if there is no such width. */
static unsigned width_for(uint64_t heap_bits, uint64_t samples)
{
    uint64_t bits = samples && heap_bits % samples == 0 ? heap_bits / samples : 0;
    return bits >= 2 && bits <= 16 ? (unsigned)bits : 0;
}

/* The width is a heap's bits over the step between neighbouring timestamps. If heaps are missing
 * throughout, the step is a multiple of the true one, so the usual heap is tried as well. */
static void spead_infer_format(const struct packet *const *packets, size_t count,
                               struct context *context)
{
    uint64_t step = 0, heap_bits = packets[0]->bits;
    for (size_t i = 0; i < MIN(count, 256); i++)
        for (size_t j = 0; j < MIN(count, 256); j++)
            if (packets[i]->count > packets[j]->count &&
                (!step || packets[i]->count - packets[j]->count < step))
                step = packets[i]->count - packets[j]->count;
    unsigned usual = step % USUAL_SAMPLES ? 0 : width_for(heap_bits, USUAL_SAMPLES);
    unsigned bits = usual != USUAL_BITS && width_for(heap_bits, step) ? width_for(heap_bits, step)
                    : usual                                           ? usual
                                                                      : USUAL_BITS;
    context->format = (struct format){.bits = bits, .big_endian = bits != 8};
}

static size_t spead_write_header(const struct tx_packet *tx_packet, uint8_t *data)
{
    const struct input_config *input = tx_packet->input;
    bool is_channelised = input->channels.count;
    const uint64_t items[][2] = {
        {IS_IMMEDIATE | ITEM_HEAP,
         (is_channelised ? MAX_SUBSTREAMS : 2) * tx_packet->index + tx_packet->substream},
        {IS_IMMEDIATE | ITEM_HEAP_BYTES, tx_packet->payload_bits / 8},
        {IS_IMMEDIATE | ITEM_HEAP_OFFSET, 0},
        {IS_IMMEDIATE | ITEM_PAYLOAD_BYTES, tx_packet->payload_bits / 8},
        {IS_IMMEDIATE | ITEM_TIMESTAMP,
         tx_packet->sample *
             (uint64_t)(is_channelised ? MAX(input->header.counter_divisor, 1) : 1)},
        {IS_IMMEDIATE | (is_channelised ? ITEM_ANTENNA : ITEM_DIGITISER),
         tx_packet_signal_id(tx_packet)},
        {IS_IMMEDIATE | (is_channelised ? ITEM_FIRST_CHANNEL : ITEM_STATUS),
         tx_packet_channel(tx_packet)},
        {is_channelised ? ITEM_CHANNELS : ITEM_SAMPLES, 0},
    };
    uint8_t *at = store_be32(store_be32(data, MAGIC), COUNT_OF(items));
    for (size_t i = 0; i < COUNT_OF(items); i++)
        at = store_be64(at, items[i][0] << VALUE_BITS | (items[i][1] & low_bits(VALUE_BITS)));
    return (size_t)(at - data);
}

static int spead_check(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    if (input->channels.count && (!input->format.bits || config_stride_bits(input) % 8))
        return config_refuse(
            config, &input->format, err,
            "must be set for channels in SPEAD, and a heap's must fill whole bytes");
    return 0;
}

static struct counting spead_counting(const struct input_config *input)
{
    if (input->channels.count)
        return (struct counting){.bits = 64,
                                 .unit = UNIT_BYTES,
                                 .scale = 1,
                                 .divisor = input->header.counter_divisor,
                                 .shared = true};
    return (struct counting){.bits = VALUE_BITS, .unit = UNIT_SAMPLES, .scale = 1, .shared = true};
}

const struct protocol_ops protocol_spead = {
    .name = "spead",
    .context_fields = CONTEXT_FORMAT,
    .has_ids = true,
    .is_big_endian = true,
    .payload_step = 1,
    .test_format = "ri10_be",
    .check = spead_check,
    .counting = spead_counting,
    .measure = spead_measure,
    .parse = spead_parse,
    .read_context = spead_read_context,
    .infer_format = spead_infer_format,
    .write_header = spead_write_header,
};
