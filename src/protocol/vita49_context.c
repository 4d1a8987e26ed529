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
    CIF_ADJUSTMENT = 20,
    CIF_STATE = 16,
    CIF_FORMAT = 15,
    CIF_ATTRIBUTES = 7,
};

enum {
    DIFI_FIELDS = 0x7BB98000,
    /* Bits of the last indicator word, which lists the attributes that stand for each field. */
    ATTRIBUTE_CURRENT_SHIFT = 31,
    ATTRIBUTES_OF_FIELD_SIZE_SHIFT = 21,
    ATTRIBUTES_OF_LIKELIHOOD = 3 << 19,
};

static const uint8_t field_words[31] = {
    [30] = 1, [29] = 2, [28] = 2, [27] = 2, [26] = 2, [25] = 2, [24] = 1, [23] = 1,
    [22] = 1, [21] = 2, [20] = 2, [19] = 1, [18] = 1, [17] = 2, [16] = 1, [15] = 2,
};

static const long double hz_per_tick = 0x1p-20L;

/* Points `fields[bit]` at each field up to the payload format, or at NULL if it is absent, and
 * returns where the last one ends. Each field comes `copies` times, before `extra` more words. */
static size_t walk_fields(const uint8_t *data, size_t at, size_t bytes, uint32_t present,
                          size_t copies, size_t extra, const uint8_t *fields[31])
{
    for (int bit = 30; bit >= CIF_FORMAT; bit--) {
        fields[bit] = present >> bit & 1 && at < bytes ? data + at : NULL;
        at += present >> bit & 1 ? 4 * (copies * field_words[bit] + extra) : 0;
    }
    return at;
}

/* Finds each field's current value. Returns false if the fields overrun the packet. */
static bool find_fields(const uint8_t *data, size_t bytes, const uint8_t *fields[31])
{
    size_t at = vita_prologue_bytes(load_be32(data));
    if (at + 4 > bytes)
        return false;
    uint32_t present = load_be32(data + at);
    at += 4 + 4 * (size_t)__builtin_popcount(present & 0x8E);
    if (at > bytes)
        return false;
    uint32_t attributes =
        present >> CIF_ATTRIBUTES & 1 ? load_be32(data + at - 4) : 1U << ATTRIBUTE_CURRENT_SHIFT;
    size_t copies = (size_t)__builtin_popcount(attributes >> ATTRIBUTES_OF_FIELD_SIZE_SHIFT);
    size_t likelihoods = (size_t)__builtin_popcount(attributes & ATTRIBUTES_OF_LIKELIHOOD);
    present = attributes >> ATTRIBUTE_CURRENT_SHIFT ? present : 0;
    if (!likelihoods || !present)
        return walk_fields(data, at, bytes, present, copies, 0, fields) <= bytes;
    /* Senders disagree on whether a probability or belief is one word or has its field's size, so
     * the packet's length must tell. Fields that are not read here leave that open. */
    return !(present & 0x7F0E) &&
           (walk_fields(data, at, bytes, present, copies, likelihoods, fields) == bytes ||
            walk_fields(data, at, bytes, present, copies + likelihoods, 0, fields) == bytes);
}

bool vita_has_fields(const uint8_t *words, size_t bytes)
{
    const uint8_t *fields[31];
    return find_fields(words, bytes, fields);
}

/* Returns why the format cannot be read, or NULL. */
static const char *read_format(uint64_t field, bool counts_pairs, struct context *context)
{
    uint32_t word = (uint32_t)(field >> 32);
    unsigned domain = word >> 29 & 3, item = word >> 24 & 31;
    unsigned field_bits = (word >> 6 & 63) + 1, bits = (word & 63) + 1;
    bool is_float = item >= 0x0D && item <= 0x0F && bits == 16U << (item - 0x0D);
    bool leaves_bits = !(word >> 31) && field_bits % 32 && 32 % field_bits;
    /* gr-difi's field width counts the I/Q pair, and it sends components in its host's order. */
    if (counts_pairs && domain == 1 && field_bits == 2 * bits) {
        if (bits > 8)
            return "gr-difi's 16-bit samples, in its host's byte order (ci16_le on a PC)";
        field_bits = bits;
    }
    if (word >> 16 & 15)
        return "items with channel tags";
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

/* A vector's items are channels, and each sends its repeat count of samples in its turn. */
static void read_vector(uint64_t field, struct context *context)
{
    context->interleave = (field & 0xFFFF) + 1;
    context->interleave_run = context->interleave > 1 ? (field >> 16 & 0xFFFF) + 1 : 0;
    context->known &= ~(unsigned)CONTEXT_INTERLEAVE;
    context->known |= context->interleave > 1 ? CONTEXT_INTERLEAVE : 0;
}

static bool may_be_gr_difi(const uint8_t *words)
{
    uint32_t oui = vita_oui(vita_class_id(words));
    uint32_t present = load_be32(words + vita_prologue_bytes(load_be32(words))) & 0x7FFFFFFF;
    return oui == GR_DIFI_OUI || (oui == DIFI_OUI && present == DIFI_FIELDS);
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
    if (!find_fields(words, words == copy ? MIN(packet->bits / 8, CONTEXT_BYTES) : packet->bits / 8,
                     fields))
        return;
    uint32_t state = fields[CIF_STATE] ? load_be32(fields[CIF_STATE]) : 0;
    read_inversion(state, context);
    if (state & TRAILER_VALID_ENABLED)
        context->is_invalid = !(state & TRAILER_VALID);
    if (fields[CIF_ADJUSTMENT])
        context->adjustment_ns = (double)(int64_t)load_be64(fields[CIF_ADJUSTMENT]) / 1e6;
    if (fields[CIF_RATE] && read_hz(fields[CIF_RATE]) >= 1e-3L) {
        context->known |= CONTEXT_RATE;
        context->rate_hz = read_hz(fields[CIF_RATE]);
    }
    if (fields[CIF_FORMAT]) {
        context->known |= CONTEXT_FORMAT;
        context->format = (struct format){0};
        context->packing = (struct packing){0};
        context->unsupported =
            words == copy
                ? "little-endian words, with samples in an order that nothing gives"
                : read_format(load_be64(fields[CIF_FORMAT]), may_be_gr_difi(words), context);
        read_vector(load_be64(fields[CIF_FORMAT]), context);
    }
    if (fields[CIF_RF]) {
        context->known |= CONTEXT_FREQUENCY;
        context->frequency_hz = (double)read_hz(fields[CIF_RF]);
    }
    if (fields[CIF_RF_OFFSET])
        context->offset_hz = (double)read_hz(fields[CIF_RF_OFFSET]);
    /* In DIFI the IF is an analogue one, and the RF frequency lies at baseband 0 Hz. */
    if (fields[CIF_IF] && !vita_is_difi(vita_class_id(words)))
        context->if_hz = (double)read_hz(fields[CIF_IF]);
    if (fields[CIF_REFERENCE]) {
        context->known |= CONTEXT_REFERENCE;
        context->reference_db = (int16_t)load_be16(fields[CIF_REFERENCE] + 2) / 128.0;
    }
}

size_t vita_write_context(const struct tx_packet *tx_packet, uint8_t *data)
{
    enum {
        BODY_BYTES = 80,
        CIF_REFERENCE_POINT = 30,
        RF_INPUT = 100, /* the only reference point that every version of DIFI allows */
    };
    static const uint64_t items[] = {[NUMBER_UNSIGNED] = 0x10,
                                     [NUMBER_FLOAT] = 0x0D,
                                     [NUMBER_VDIF] = 0x10,
                                     [NUMBER_OFFSET] = 0x10};
    const struct input_config *input = tx_packet->input;
    struct format format = input->format;
    uint64_t rate = (uint64_t)llroundl(input->sample_rate / hz_per_tick);
    uint64_t values[31] = {
        [CIF_REFERENCE_POINT] = RF_INPUT,
        [CIF_BANDWIDTH] = format.is_complex ? rate : rate / 2,
        [CIF_RF] = (uint64_t)llroundl(
            config_per_signal(&input->frequency, tx_packet->substream, 0) / hz_per_tick),
        [CIF_RATE] = rate,
        [CIF_FORMAT] =
            (UINT64_C(1) << 31 | (uint64_t)format.is_complex << 29 |
             (items[format.kind] + (format.kind == NUMBER_FLOAT ? format.bits / 32 : 0)) << 24 |
             (format.bits - 1) << 6 | (format.bits - 1))
            << 32,
    };

    /* VITA 49 cannot describe little-endian samples, and with no format a receiver asks for one. */
    bool has_format = tx_packet->is_big_endian || format.bits == 8;
    uint32_t fields = has_format ? DIFI_FIELDS : DIFI_FIELDS & ~(1U << CIF_FORMAT);
    uint8_t *at = vita_write_prologue(tx_packet, data, TYPE_CONTEXT,
                                      8 * (has_format ? BODY_BYTES : BODY_BYTES - 8));
    at = store_be32(at, fields);
    for (int bit = 30; bit >= CIF_FORMAT; bit--)
        if (fields >> bit & 1)
            at = field_words[bit] == 2 ? store_be64(at, values[bit])
                                       : store_be32(at, (uint32_t)values[bit]);
    return (size_t)(at - data);
}
