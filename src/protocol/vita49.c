/* VITA 49 signal data and context packets, and so DIFI. Each stream id is a lane. */
#include "base/bytes.h"
#include "base/clock.h"
#include "protocol/protocol.h"

#include <math.h>

enum packet_type {
    TYPE_DATA_WITHOUT_ID,
    TYPE_DATA,
    TYPE_EXTENSION_WITHOUT_ID,
    TYPE_EXTENSION,
    TYPE_CONTEXT,
    TYPE_LAST = 7,
};

enum {
    HAS_CLASS = 1 << 27,
    HAS_TRAILER = 1 << 26,
    IS_SPECTRUM = 1 << 24,
    TSI_GPS = 2,
    TSI_OTHER = 3,
    TSF_PICOSECONDS = 2,
    TSF_FREE_RUNNING = 3,
    TRAILER_VALID_ENABLED = 1 << 30,
    TRAILER_VALID = 1 << 18,
    /* These two lie in the same places in a context packet's state field. */
    TRAILER_INVERSION_ENABLED = 1 << 26,
    TRAILER_INVERSION = 1 << 14,
    VRL_MAGIC = 0x56524C50,
    VRL_HEADER_BYTES = 8,
    VRL_BYTES = 12,
    /* The longest prologue, indicator words and fields down to the payload format. */
    CONTEXT_BYTES = 160,
    DIFI_OUI = 0x6A621E,
    DIFI_CLASS_CONTEXT = 1,
    DIFI_CLASS_VERSION = 4,
};

/* Bits of a context packet's first indicator word. Their fields follow from the top down. */
enum context_bit {
    CIF_BANDWIDTH = 29,
    CIF_IF = 28,
    CIF_RF = 27,
    CIF_RF_OFFSET = 26,
    CIF_REFERENCE = 24,
    CIF_RATE = 21,
    CIF_STATE = 16,
    CIF_FORMAT = 15,
    CIF_ATTRIBUTES = 7,
};

static const uint8_t field_words[31] = {
    [30] = 1, [29] = 2, [28] = 2, [27] = 2, [26] = 2, [25] = 2, [24] = 1, [23] = 1,
    [22] = 1, [21] = 2, [20] = 2, [19] = 1, [18] = 1, [17] = 2, [16] = 1, [15] = 2,
};

static const long double hz_per_tick = 0x1p-20L;

static size_t prologue_bytes(uint32_t header)
{
    unsigned type = header >> 28;
    bool has_id = type != TYPE_DATA_WITHOUT_ID && type != TYPE_EXTENSION_WITHOUT_ID;
    size_t words = 1U + has_id + (header & HAS_CLASS ? 2U : 0) + (header >> 22 & 3 ? 1U : 0) +
                   (header >> 20 & 3 ? 2U : 0);
    return 4 * words;
}

/* Whole seconds alone are too coarse to be of use. */
static struct stamp read_stamp(uint32_t header, const uint8_t *prologue_end)
{
    unsigned tsi = header >> 22 & 3, tsf = header >> 20 & 3;
    struct stamp stamp = {0};
    if (!tsf)
        return stamp;
    stamp.kind = tsf == TSF_PICOSECONDS ? STAMP_PICOSECONDS : STAMP_SAMPLES;
    stamp.fraction = load_be64(prologue_end - 8);
    if (tsi && tsf != TSF_FREE_RUNNING) {
        stamp.seconds = load_be32(prologue_end - 12);
        if (tsi == TSI_GPS)
            stamp.seconds = (uint32_t)clock_posix_from_gps(stamp.seconds);
        stamp.is_utc = true;
    }
    return stamp;
}

/* Finds where each field down to the payload format lies, or NULL. False if they overrun. */
static bool find_fields(const uint8_t *data, size_t bytes, const uint8_t *fields[31])
{
    size_t at = prologue_bytes(load_be32(data));
    if (at + 4 > bytes)
        return false;
    uint32_t present = load_be32(data + at);
    at += 4 + 4 * (size_t)__builtin_popcount(present & 0x8E);
    /* With attributes every field is repeated as a minimum, a mean and so on. Unless only the
     * current value is there, a field read as usual would be wrong. */
    if (present >> CIF_ATTRIBUTES & 1 && (at > bytes || load_be32(data + at - 4) != 0x80000000))
        return false;
    for (int bit = 30; bit >= CIF_FORMAT; bit--) {
        fields[bit] = present >> bit & 1 && at < bytes ? data + at : NULL;
        at += present >> bit & 1 ? 4 * (size_t)field_words[bit] : 0;
    }
    return at <= bytes;
}

static size_t claimed_bytes(uint32_t header)
{
    size_t claimed = 4 * (size_t)(header & 0xFFFF);
    return header >> 28 <= TYPE_LAST && claimed >= prologue_bytes(header) ? claimed : 0;
}

/* Some libraries leave every word in a little-endian host's order. */
static bool is_swapped(const uint8_t *data, size_t bytes)
{
    return claimed_bytes(load_be32(data)) != bytes && claimed_bytes(load_le32(data)) == bytes;
}

/* The packet's first words in network order: `data` itself, or a copy. */
static const uint8_t *straighten(const uint8_t *data, size_t bytes, uint8_t copy[CONTEXT_BYTES])
{
    if (!is_swapped(data, bytes))
        return data;
    memset(copy, 0, CONTEXT_BYTES);
    for (size_t at = 0; at < MIN(bytes, CONTEXT_BYTES); at += 4)
        store_be32(copy + at, load_le32(data + at));
    return copy;
}

static size_t vita_measure(const uint8_t *data, size_t bytes)
{
    if (bytes >= VRL_BYTES && load_be32(data) == VRL_MAGIC)
        return 4 * (size_t)(load_be32(data + 4) & 0xFFFFF);
    if (bytes < 4)
        return 0;
    return is_swapped(data, bytes) ? bytes : claimed_bytes(load_be32(data));
}

static void parse_data(const uint8_t *data, size_t bytes, const uint8_t *words, uint32_t class_word,
                       struct packet *packet)
{
    uint32_t header = load_be32(words);
    size_t prologue = prologue_bytes(header), trailer = header & HAS_TRAILER ? 4 : 0;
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
        if (flags & TRAILER_INVERSION_ENABLED)
            packet->traits = flags & (TRAILER_INVERSION_ENABLED | TRAILER_INVERSION);
    }
}

/* FlexRadio's meters, spectra and discovery share the port with its samples, and go by their class
 * whatever their type. */
static bool is_flex_display(uint64_t class_id)
{
    enum {
        FLEX_OUI = 0x001C2D,
        FLEX_NOT_SAMPLES = 0x8000
    };
    return (class_id >> 32 & 0xFFFFFF) == FLEX_OUI && class_id & FLEX_NOT_SAMPLES;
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
    const uint8_t *words = straighten(data, bytes, copy), *at = words + 4;
    uint32_t header = load_be32(words);
    unsigned type = header >> 28;
    if (claimed_bytes(header) != bytes) {
        bool is_ours = type <= TYPE_DATA || type == TYPE_CONTEXT;
        packet_drop(packet, is_ours && claimed_bytes(header) ? DROP_MALFORMED : DROP_FOREIGN);
        return;
    }

    if (type != TYPE_DATA_WITHOUT_ID && type != TYPE_EXTENSION_WITHOUT_ID) {
        packet->lane = load_be32(at);
        at += 4;
    }
    uint64_t class_id = header & HAS_CLASS ? load_be64(at) : 0;
    bool is_version =
        (class_id >> 32 & 0xFFFFFF) == DIFI_OUI && (class_id & 0xFFFF) == DIFI_CLASS_VERSION;
    packet->stamp = read_stamp(header, words + prologue_bytes(header));

    const uint8_t *fields[31];
    if (type <= TYPE_DATA && !(header & IS_SPECTRUM) && !is_flex_display(class_id)) {
        parse_data(data, bytes, words, (uint32_t)(class_id >> 32), packet);
    } else if (type <= TYPE_EXTENSION) {
        packet_drop(packet, DROP_FOREIGN);
    } else if (type != TYPE_CONTEXT || is_version) {
        packet->kind = PACKET_OTHER;
    } else if (!find_fields(words, bytes, fields)) {
        packet_drop(packet, DROP_MALFORMED);
    } else {
        packet->kind = PACKET_CONTEXT;
        packet->payload = data;
        packet->bits = (uint32_t)bytes * 8;
    }
}

/* Returns why the format cannot be read, or NULL. */
static const char *read_format(uint64_t field, struct context *context)
{
    uint32_t word = (uint32_t)(field >> 32);
    unsigned domain = word >> 29 & 3, item = word >> 24 & 31;
    unsigned field_bits = (word >> 6 & 63) + 1, bits = (word & 63) + 1;
    bool is_float = (item == 0x0E && bits == 32) || (item == 0x0F && bits == 64);
    bool leaves_bits = !(word >> 31) && field_bits % 32 && 32 % field_bits;
    if (domain > 1)
        return "polar samples";
    if (item != 0 && item != 0x10 && !is_float)
        return "items that are neither fixed point nor IEEE floats";
    if (bits > field_bits)
        return "items wider than their fields";
    if (word >> 23 & 1)
        return "runs of I followed by runs of Q";
    if (field_bits > 32 && (!is_float || bits != field_bits))
        return "fields of over 32 bits";

    context->format = (struct format){
        .bits = bits,
        .kind = is_float ? NUMBER_FLOAT
                : item   ? NUMBER_UNSIGNED
                         : NUMBER_SIGNED,
        .is_complex = domain == 1,
        .big_endian = bits != 8,
    };
    if (bits < field_bits || leaves_bits)
        context->packing = (struct packing){field_bits, leaves_bits};
    return NULL;
}

static void read_inversion(uint32_t flags, struct context *context)
{
    if (!(flags & TRAILER_INVERSION_ENABLED))
        return;
    context->known |= CONTEXT_INVERSION;
    context->inverted = flags & TRAILER_INVERSION;
}

static long double read_hz(const uint8_t *field)
{
    return (long double)(int64_t)load_be64(field) * hz_per_tick;
}

static void vita_read_context(const struct packet *packet, struct context *context)
{
    read_inversion((uint32_t)packet->traits, context);
    if (packet->traits)
        return;
    uint8_t copy[CONTEXT_BYTES];
    const uint8_t *fields[31], *words = straighten(packet->payload, packet->bits / 8, copy);
    if (!find_fields(words, packet->bits / 8, fields))
        return;
    if (fields[CIF_STATE])
        read_inversion(load_be32(fields[CIF_STATE]), context);
    if (fields[CIF_RATE] && read_hz(fields[CIF_RATE]) >= 1e-3L) {
        context->known |= CONTEXT_RATE;
        context->rate_hz = read_hz(fields[CIF_RATE]);
    }
    if (fields[CIF_FORMAT]) {
        context->known |= CONTEXT_FORMAT;
        context->format = (struct format){0};
        context->packing = (struct packing){0};
        context->unsupported =
            words == copy ? "little-endian words, with samples in an order that nothing gives"
                          : read_format(load_be64(fields[CIF_FORMAT]), context);
    }
    if (fields[CIF_RF]) {
        context->known |= CONTEXT_FREQUENCY;
        context->frequency_hz = (double)read_hz(fields[CIF_RF]);
    }
    if (fields[CIF_RF_OFFSET])
        context->offset_hz = (double)read_hz(fields[CIF_RF_OFFSET]);
    if (fields[CIF_IF])
        context->if_hz = (double)read_hz(fields[CIF_IF]);
    if (fields[CIF_REFERENCE]) {
        context->known |= CONTEXT_REFERENCE;
        context->reference_db = (int16_t)load_be16(fields[CIF_REFERENCE] + 2) / 128.0;
    }
}

/* Writes a DIFI prologue. */
static uint8_t *write_prologue(const struct outgoing *outgoing, uint8_t *at, enum packet_type type,
                               uint32_t body_bits)
{
    const int64_t ps_per_s = 1000 * NS_PER_S;
    double sample = (double)(int64_t)outgoing->sample;
    int64_t whole = (int64_t)(sample / outgoing->rate_hz);
    int64_t ps =
        (int64_t)((sample - (double)whole * outgoing->rate_hz) / outgoing->rate_hz * 1e12 + 0.5);
    uint32_t words = (body_bits + 31) / 32;

    at = store_be32(at, (uint32_t)type << 28 | HAS_CLASS | TSI_OTHER << 22 | TSF_PICOSECONDS << 20 |
                            (uint32_t)(outgoing->index & 15) << 16 | (7 + words));
    at = store_be32(at, outgoing->lane);
    at = store_be32(at, (32 * words - body_bits) << 27 | DIFI_OUI);
    at = store_be32(at, type == TYPE_CONTEXT ? DIFI_CLASS_CONTEXT : 0);
    at = store_be32(at, (uint32_t)(outgoing->start_s + whole + ps / ps_per_s));
    return store_be64(at, (uint64_t)MAX(ps % ps_per_s, 0));
}

static size_t vita_write_header(const struct outgoing *outgoing, uint8_t *data)
{
    return (size_t)(write_prologue(outgoing, data, TYPE_DATA, outgoing->payload_bits) - data);
}

static size_t vita_write_context(const struct outgoing *outgoing, uint8_t *data)
{
    enum {
        DIFI_FIELDS = 0x7BB98000,
        BODY_BYTES = 80
    };
    static const uint64_t items[] = {
        [NUMBER_UNSIGNED] = 0x10, [NUMBER_FLOAT] = 0x0E, [NUMBER_VDIF] = 0x10};
    const struct input_config *input = outgoing->input;
    struct format format = input->format;
    uint64_t rate = (uint64_t)llroundl(input->sample_rate / hz_per_tick);
    uint64_t values[31] = {
        [CIF_BANDWIDTH] = format.is_complex ? rate : rate / 2,
        [CIF_RF] = (uint64_t)llroundl(config_per_signal(&input->frequency, outgoing->lane, 0) /
                                      hz_per_tick),
        [CIF_RATE] = rate,
        [CIF_FORMAT] = (UINT64_C(1) << 31 | (uint64_t)format.is_complex << 29 |
                        (items[format.kind] + (format.bits == 64)) << 24 | (format.bits - 1) << 6 |
                        (format.bits - 1))
                       << 32,
    };

    uint8_t *at = write_prologue(outgoing, data, TYPE_CONTEXT, 8 * BODY_BYTES);
    at = store_be32(at, DIFI_FIELDS);
    for (int bit = 30; bit >= CIF_FORMAT; bit--)
        if (DIFI_FIELDS >> bit & 1)
            at = field_words[bit] == 2 ? store_be64(at, values[bit]) : store_be32(at, 0);
    return (size_t)(at - data);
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
    .gives = CONTEXT_RATE | CONTEXT_FORMAT | CONTEXT_FREQUENCY | CONTEXT_REFERENCE,
    .has_ids = true,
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
