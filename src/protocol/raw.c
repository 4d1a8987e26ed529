/* Bare samples with no header, in order of arrival. Each source is a substream. */
#include "protocol/protocol.h"

static int raw_check(const struct config *config, struct error *err)
{
    if (config->input.epoch.known)
        return config_refuse(
            config, &config->input.epoch, err,
            "this input has no counter that tells the time; set input.start_time instead");
    return 0;
}

static struct counting raw_counting(const struct input_config *input)
{
    return (struct counting){.bits = 64,
                             .unit = UNIT_BYTES,
                             .scale = 1,
                             .local = true,
                             .per_source = true,
                             .has_exact_time = true};
}

static void raw_parse(struct parser *parser, const uint8_t *data, size_t bytes,
                      struct packet *packet)
{
    if (bytes == 0)
        packet_drop(packet, DROP_MALFORMED);
    packet->payload = data;
    packet->bits = (uint32_t)bytes * 8;
    packet->substream = parser->source;
    packet->count = parser->bytes_seen;
    parser->bytes_seen += bytes;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the ops table fixes the signature
static size_t raw_write_header(const struct tx_packet *tx_packet, uint8_t *data)
{
    return 0;
}

const struct protocol_ops protocol_raw = {
    .name = "raw",
    .payload_step = 1,
    .test_format = "ci16_be",
    .check = raw_check,
    .counting = raw_counting,
    .parse = raw_parse,
    .write_header = raw_write_header,
};
