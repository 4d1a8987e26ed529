/* The counter protocol: any fixed header that holds a counter, as input.header describes it. */
#include "config/channels.h"
#include "protocol/field.h"
#include "protocol/header_check.h"
#include "protocol/protocol.h"

#include <math.h>
#include <stdlib.h>

static struct counting counter_counting(const struct input_config *input)
{
    const struct header_config *header = &input->header;
    struct counting counting = {
        .bits = 64, .scale = 1, .shared = true, .per_source = header->signal_is_source};
    if (header->seconds.bytes) {
        counting.unit = UNIT_BITS;
        counting.has_seconds = true;
    } else if (header->counter.bytes) {
        counting.bits = field_bits(&header->counter);
        counting.first = (uint64_t)header->counter_first;
        counting.unit = (enum counter_unit)header->counter_unit;
        counting.scale = header->counter_scale;
        counting.divisor = header->counter_divisor;
    }
    return counting;
}

/* A narrow field has wrapped only if that makes the step a short one, or a stray packet could move
 * the date of all later ones. */
static uint64_t unwrap_seconds(const struct parser *parser, uint64_t seconds)
{
    const int64_t short_step = 4;
    unsigned bits = field_bits(&parser->input->header.seconds);
    if (bits >= 32)
        return seconds;
    int64_t step = counting_distance(&(struct counting){.bits = bits}, parser->seconds, seconds);
    if (llabs(step) <= short_step && parser->seconds + step >= 0)
        return (uint64_t)(parser->seconds + step);
    return (parser->seconds & ~low_bits(bits)) | seconds;
}

/* Makes the count of a packet, so far that within its second, one of bits since second 0. It wraps,
 * and the timestamp tells how often. */
static void add_seconds(struct parser *parser, uint64_t seconds, struct packet *packet)
{
    const struct header_config *header = &parser->input->header;
    unsigned stride = config_stride_bits(parser->input);
    if (seconds > UINT32_MAX) {
        packet_drop(packet, DROP_MALFORMED);
        return;
    }
    if (seconds != parser->seconds)
        parser->second_count =
            (uint64_t)counting_second((uint32_t)seconds, parser->input->sample_rate) * stride;
    packet->timestamp.seconds = parser->seconds = (uint32_t)seconds;
    __int128 bits =
        (__int128)(int64_t)packet->count * header->counter_scale *
        counting_unit_bits((enum counter_unit)header->counter_unit, packet->bits, stride);
    if (header->counter_divisor > 1) {
        int64_t step = header->counter_unit == UNIT_BYTES ? 8 : stride,
                ticks = header->counter_divisor * step;
        bits = (bits - (bits < 0 ? ticks - 1 : 0)) / ticks * step;
    }
    packet->count = parser->second_count + (uint64_t)bits;
}

static void counter_parse(struct parser *parser, const uint8_t *data, size_t bytes,
                          struct packet *packet)
{
    const struct header_config *header = &parser->input->header;
    size_t overhead = (size_t)(header->bytes + header->trailer);
    bool is_own = header_matches(header, data, bytes);
    if (!is_own || bytes <= overhead) {
        packet_drop(packet, is_own ? DROP_MALFORMED : DROP_FOREIGN);
        return;
    }
    packet->payload = data + header->bytes;
    packet->bits = (uint32_t)(bytes - overhead) * 8;
    packet->keeps_header = header->n_fields || header->time.bytes;
    packet->count = field_read(header->counter.bytes ? &header->counter : &header->time, data) -
                    (uint64_t)header->counter_first;
    packet->substream =
        header->signal_is_source ? parser->source : (uint32_t)field_read(&header->signal, data);
    if (header->channel.bytes &&
        !channels_find_substream(parser->input, packet->substream,
                                 field_read(&header->channel, data), &packet->substream))
        packet_drop(packet, DROP_FOREIGN);
    else if (header->seconds.bytes)
        add_seconds(parser, unwrap_seconds(parser, field_read(&header->seconds, data)), packet);
}

static void write_count(const struct tx_packet *tx_packet, uint8_t *data)
{
    const struct input_config *input = tx_packet->input;
    const struct header_config *header = &input->header;
    const uint64_t counts[] = {
        [UNIT_PACKETS] = tx_packet->index,
        [UNIT_SAMPLES] = tx_packet->sample,
        [UNIT_BYTES] = tx_packet->index * (tx_packet->payload_bits / 8),
    };
    uint64_t divisor = (uint64_t)MAX(header->counter_divisor, 1),
             first = (uint64_t)header->counter_first;
    uint64_t count = counts[header->counter_unit] * divisor;
    if (header->seconds.bytes) {
        uint32_t start = (uint32_t)(tx_packet->start_s - input->epoch.ns / 1000000000),
                 seconds = start + (uint32_t)(tx_packet->sample / input->sample_rate) + 1;
        __int128 sample = counting_second(start, input->sample_rate) + tx_packet->sample;
        while (counting_second(seconds, input->sample_rate) > sample)
            seconds--;
        field_write(&header->seconds, data, seconds);
        count = (uint64_t)((sample - counting_second(seconds, input->sample_rate)) *
                           config_stride_bits(input) * divisor /
                           counting_unit_bits((enum counter_unit)header->counter_unit,
                                              tx_packet->payload_bits, config_stride_bits(input)));
    }
    count /= (uint64_t)header->counter_scale;
    if (first)
        count = first + count % (low_bits(field_bits(&header->counter)) - first + 1);
    field_write(&header->counter, data, count);
}

static size_t counter_write_header(const struct tx_packet *tx_packet, uint8_t *data)
{
    const struct header_config *header = &tx_packet->input->header;
    memset(data, 0, (size_t)header->bytes);
    /* These come first, since the counter or the signal id may lie over the same bytes. */
    for (unsigned i = 0; i < header->n_fields; i++)
        field_write(&header->fields[i].field, data, tx_packet->index);
    for (unsigned i = 0; i < header->n_matches; i++)
        field_write(&header->matches[i].field, data, header->matches[i].value);
    write_count(tx_packet, data);
    field_write(&header->signal, data, tx_packet_signal_id(tx_packet));
    field_write(&header->channel, data, tx_packet_channel(tx_packet));
    if (header->time.bytes) {
        struct instant epoch = tx_packet->input->epoch;
        long double start_s = epoch.known ? tx_packet->start_s - epoch.ns * 1e-9L : 0;
        field_write(
            &header->time, data,
            (uint64_t)(__int128)(header->time_rate *
                                     (start_s + tx_packet->sample / tx_packet->input->sample_rate) +
                                 0.5L));
    }
    return (size_t)header->bytes;
}

const struct protocol_ops protocol_counter = {
    .name = "counter",
    .payload_step = 1,
    .test_format = "ci16_be",
    .check = header_check,
    .counting = counter_counting,
    .parse = counter_parse,
    .write_header = counter_write_header,
};
