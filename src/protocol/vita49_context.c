/* VITA 49 context packets: rate, frequency, format and level. */
#include "protocol/vita49.h"

#include <math.h>

/* Bits of a context packet's first indicator word. The fields follow, highest bit first. */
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

/* Points `fields[bit]` at each field up to the payload format, or at NULL if it is absent. Returns
 * false if the fields overrun the packet or cannot be read. */
static bool find_fields(const uint8_t *data, size_t bytes, const uint8_t *fields[31])
{
    size_t at = vita_prologue_bytes(load_be32(data));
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

bool vita_has_fields(const uint8_t *words, size_t bytes)
{
    const uint8_t *fields[31];
    return find_fields(words, bytes, fields);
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

void vita_read_context(const struct packet *packet, struct context *context)
{
    read_inversion((uint32_t)packet->format_code, context);
    if (packet->format_code)
        return;
    uint8_t copy[CONTEXT_BYTES];
    const uint8_t *fields[31],
        *words = vita_to_network_order(packet->payload, packet->bits / 8, copy);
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

size_t vita_write_context(const struct tx_packet *tx_packet, uint8_t *data)
{
    enum {
        DIFI_FIELDS = 0x7BB98000,
        BODY_BYTES = 80
    };
    static const uint64_t items[] = {
        [NUMBER_UNSIGNED] = 0x10, [NUMBER_FLOAT] = 0x0E, [NUMBER_VDIF] = 0x10};
    const struct input_config *input = tx_packet->input;
    struct format format = input->format;
    uint64_t rate = (uint64_t)llroundl(input->sample_rate / hz_per_tick);
    uint64_t values[31] = {
        [CIF_BANDWIDTH] = format.is_complex ? rate : rate / 2,
        [CIF_RF] = (uint64_t)llroundl(
            config_per_signal(&input->frequency, tx_packet->substream, 0) / hz_per_tick),
        [CIF_RATE] = rate,
        [CIF_FORMAT] = (UINT64_C(1) << 31 | (uint64_t)format.is_complex << 29 |
                        (items[format.kind] + (format.bits == 64)) << 24 | (format.bits - 1) << 6 |
                        (format.bits - 1))
                       << 32,
    };

    uint8_t *at = vita_write_prologue(tx_packet, data, TYPE_CONTEXT, 8 * BODY_BYTES);
    at = store_be32(at, DIFI_FIELDS);
    for (int bit = 30; bit >= CIF_FORMAT; bit--)
        if (DIFI_FIELDS >> bit & 1)
            at = field_words[bit] == 2 ? store_be64(at, values[bit]) : store_be32(at, 0);
    return (size_t)(at - data);
}
