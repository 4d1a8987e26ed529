/* VITA 49 signal data packets, which include DIFI's. Each stream id is a substream. */
#include "protocol/vita49.h"

#include "base/clock.h"

/* A timestamp with no fractional part is ignored, because whole seconds are too coarse to use. */
static struct timestamp read_timestamp(uint32_t header, uint64_t class_id,
                                       const uint8_t *prologue_end)
{
    unsigned tsi = header >> 22 & 3, tsf = header >> 20 & 3;
    struct timestamp timestamp = {0};
    if (!tsf)
        return timestamp;
    timestamp.kind = tsf == TSF_PICOSECONDS ? TIMESTAMP_PICOSECONDS : TIMESTAMP_SAMPLES;
    timestamp.fraction = load_be64(prologue_end - 8);
    if (tsi && tsf != TSF_FREE_RUNNING) {
        timestamp.seconds = load_be32(prologue_end - 12);
        if (tsi == TSI_GPS)
            timestamp.seconds = (uint32_t)clock_posix_from_gps(timestamp.seconds);
        /* Only DIFI gives the "other" kind of seconds an epoch. */
        timestamp.is_utc = tsi != TSI_OTHER || vita_is_difi(class_id);
        timestamp.may_count_leaps = tsi == TSI_UTC;
    }
    return timestamp;
}

static size_t vita_measure(const uint8_t *data, size_t bytes)
{
    if (bytes >= VRL_BYTES && load_be32(data) == VRL_MAGIC)
        return 4 * (size_t)(load_be32(data + 4) & 0xFFFFF);
    if (bytes < 4)
        return 0;
    return vita_is_swapped(data, bytes) ? bytes : vita_claimed_bytes(load_be32(data));
}

static void parse_data(const uint8_t *data, size_t bytes, const uint8_t *words, uint32_t class_word,
                       struct packet *packet)
{
    uint32_t header = load_be32(words);
    size_t prologue = vita_prologue_bytes(header), trailer = header & HAS_TRAILER ? 4 : 0;
    size_t pad_bits = class_word >> 27;
    if (8 * bytes <= 8 * (prologue + trailer) + pad_bits) {
        packet_drop(packet, DROP_MALFORMED);
        return;
    }
    packet->payload = data + prologue;
    packet->bits = (uint32_t)(8 * (bytes - prologue - trailer) - pad_bits);
    packet->count = header >> 16 & 15;
    if (trailer) {
        uint32_t flags = words == data ? load_be32(data + bytes - 4) : load_le32(data + bytes - 4);
        packet->is_invalid = (flags & TRAILER_VALID_ENABLED) && !(flags & TRAILER_VALID);
        packet->has_loss = (flags & TRAILER_LOSS_ENABLED) && (flags & TRAILER_LOSS);
        if (flags & TRAILER_INVERSION_ENABLED)
            packet->format_code = flags & (TRAILER_INVERSION_ENABLED | TRAILER_INVERSION);
    }
}

/* FlexRadio sends meters, spectra and discovery packets to the same port as samples. Only their
 * class id tells them apart, not their packet type. */
static bool is_flex_display(uint64_t class_id)
{
    enum {
        FLEX_OUI = 0x001C2D,
        FLEX_NOT_SAMPLES = 0x8000
    };
    return vita_oui(class_id) == FLEX_OUI && class_id & FLEX_NOT_SAMPLES;
}

static void vita_parse(struct parser *parser, const uint8_t *data, size_t bytes,
                       struct packet *packet)
{
    if (bytes >= VRL_BYTES && load_be32(data) == VRL_MAGIC) {
        data += VRL_HEADER_BYTES;
        bytes -= VRL_BYTES;
    }
    if (bytes < 4) {
        packet_drop(packet, DROP_MALFORMED);
        return;
    }
    uint8_t copy[CONTEXT_BYTES];
    const uint8_t *words = vita_to_network_order(data, bytes, copy);
    uint32_t header = load_be32(words);
    unsigned type = header >> 28;
    if (vita_claimed_bytes(header) != bytes) {
        bool is_ours = type <= TYPE_DATA || type == TYPE_CONTEXT;
        packet_drop(packet, is_ours && vita_claimed_bytes(header) ? DROP_MALFORMED : DROP_FOREIGN);
        return;
    }

    if (type != TYPE_DATA_WITHOUT_ID && type != TYPE_EXTENSION_WITHOUT_ID)
        packet->substream = load_be32(words + 4);
    uint64_t class_id = vita_class_id(words);
    bool is_version = vita_oui(class_id) == DIFI_OUI && (class_id & 0xFFFF) == DIFI_CLASS_VERSION;
    packet->timestamp = read_timestamp(header, class_id, words + vita_prologue_bytes(header));

    if (type <= TYPE_DATA && !(header & IS_SPECTRUM) && !is_flex_display(class_id)) {
        parse_data(data, bytes, words, (uint32_t)(class_id >> 32), packet);
    } else if (type <= TYPE_EXTENSION) {
        packet_drop(packet, DROP_FOREIGN);
    } else if (type != TYPE_CONTEXT || is_version) {
        packet->kind = PACKET_OTHER;
    } else if (!vita_has_fields(words, words == data ? bytes : MIN(bytes, CONTEXT_BYTES))) {
        packet_drop(packet, DROP_MALFORMED);
    } else {
        packet->kind = PACKET_CONTEXT;
        packet->payload = data;
        packet->bits = (uint32_t)bytes * 8;
    }
}

static int vita_check(const struct config *config, struct error *err)
{
    if (config->input.epoch.known)
        return config_refuse(config, &config->input.epoch, err,
                             "VITA 49 counts too few packets for an epoch; set input.start_time "
                             "instead");
    return 0;
}

static struct counting vita_counting(const struct input_config *input)
{
    return (struct counting){.bits = 4, .unit = UNIT_PACKETS, .scale = 1, .padded = true};
}

const struct protocol_ops protocol_vita49 = {
    .name = "vita49",
    .context_fields = CONTEXT_RATE | CONTEXT_FORMAT | CONTEXT_FREQUENCY | CONTEXT_REFERENCE,
    .has_ids = true,
    .is_big_endian = true,
    .payload_step = 4,
    .test_format = "ci16_be",
    .check = vita_check,
    .counting = vita_counting,
    .measure = vita_measure,
    .parse = vita_parse,
    .write_header = vita_write_header,
    .read_context = vita_read_context,
    .write_context = vita_write_context,
};
