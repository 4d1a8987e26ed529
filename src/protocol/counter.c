/* The counter protocol: any fixed header that holds a counter, as input.header describes it. */
#include "protocol/field.h"
#include "protocol/protocol.h"

#include <inttypes.h>

static int check_field(const struct config *config, const struct header_field *field,
                       struct error *err)
{
    if (!field->bytes)
        return config_refuse(config, &field->bytes, err, "must be set: the field's width, 1 to 8");
    if (field->offset + field->bytes > config->input.header.bytes)
        return config_refuse(config, &field->offset, err,
                             "the field ends at byte %" PRId64 ", past input.header.bytes",
                             field->offset + field->bytes);
    if (field->shift + MAX(field->bits, 1) > field->bytes * 8)
        return config_refuse(config, field->bits ? &field->bits : &field->shift, err,
                             "shift and bits reach past the field's %" PRId64 " bits",
                             field->bytes * 8);
    return 0;
}

static int counter_check(const struct config *config, struct error *err)
{
    const struct header_config *header = &config->input.header;
    const struct header_field *signal = &header->signal;
    if (!header->bytes)
        return config_refuse(config, &header->bytes, err,
                             "protocol counter needs the header described, as in header = { bytes "
                             "= 8; counter = { offset = 0; bytes = 8; }; };");
    if (check_field(config, &header->counter, err) < 0)
        return -1;
    if (field_bits(&header->counter) < 2)
        return config_refuse(config, &header->counter.bits, err, "a counter needs 2 bits or more");
    if ((uint64_t)header->counter_first > low_bits(field_bits(&header->counter)) - 3)
        return config_refuse(config, &header->counter_first, err,
                             "leaves the counter's %u bits fewer than 4 values",
                             field_bits(&header->counter));
    if (!signal->bytes && !signal->offset && !signal->bits && !signal->shift)
        return 0;
    if (header->signal_is_source)
        return config_refuse(config, &header->signal_is_source, err,
                             "is either \"source\" or a field, not both");
    if (check_field(config, signal, err) < 0)
        return -1;
    if (field_bits(signal) > 32)
        return config_refuse(config, &signal->bytes, err,
                             "a signal id has at most 32 bits; pick them with shift and bits");
    return 0;
}

static struct counting counter_counting(const struct input_config *input)
{
    return (struct counting){
        .bits = field_bits(&input->header.counter),
        .first = (uint64_t)input->header.counter_first,
        .unit = (enum counter_unit)input->header.counter_unit,
        .scale = input->header.counter_scale,
        .shared = true,
        .per_source = input->header.signal_is_source,
    };
}

static void counter_parse(struct parser *parser, const uint8_t *data, size_t bytes,
                          struct packet *packet)
{
    const struct header_config *header = &parser->input->header;
    if (bytes <= (size_t)header->bytes) {
        packet_drop(packet, DROP_MALFORMED);
        return;
    }
    packet->payload = data + header->bytes;
    packet->bits = (uint32_t)(bytes - (size_t)header->bytes) * 8;
    packet->count = field_read(&header->counter, data) - (uint64_t)header->counter_first;
    packet->substream =
        header->signal_is_source ? parser->source : (uint32_t)field_read(&header->signal, data);
}

static size_t counter_write_header(const struct tx_packet *tx_packet, uint8_t *data)
{
    const struct header_config *header = &tx_packet->input->header;
    const uint64_t counts[] = {
        [UNIT_PACKETS] = tx_packet->index,
        [UNIT_SAMPLES] = tx_packet->sample,
        [UNIT_BYTES] = tx_packet->index * (tx_packet->payload_bits / 8),
    };
    uint64_t count = counts[header->counter_unit] / (uint64_t)header->counter_scale;
    uint64_t first = (uint64_t)header->counter_first;
    if (first)
        count = first + count % (low_bits(field_bits(&header->counter)) - first + 1);
    memset(data, 0, (size_t)header->bytes);
    field_write(&header->counter, data, count);
    field_write(&header->signal, data, tx_packet->substream);
    return (size_t)header->bytes;
}

const struct protocol_ops protocol_counter = {
    .name = "counter",
    .payload_step = 1,
    .test_format = "ci16_be",
    .check = counter_check,
    .counting = counter_counting,
    .parse = counter_parse,
    .write_header = counter_write_header,
};
