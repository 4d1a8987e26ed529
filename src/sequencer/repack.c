#include "sequencer/repack.h"

#include "base/bytes.h"

void repack_fields(struct packet *packet, struct packing packing, unsigned item_bits, uint8_t *out)
{
    const uint8_t *in = packet->payload;
    uint64_t read_buffer = 0, write_buffer = 0;
    size_t read_bits = 0, pending_bits = 0, written = 0;
    for (size_t at = 0; at + packing.field_bits <= packet->bits;) {
        for (; read_bits < at + item_bits; read_bits += 8)
            read_buffer = read_buffer << 8 | in[read_bits / 8];
        write_buffer = write_buffer << item_bits |
                       (read_buffer >> (read_bits - at - item_bits) & low_bits(item_bits));
        for (pending_bits += item_bits; pending_bits >= 8; pending_bits -= 8)
            out[written++] = (uint8_t)(write_buffer >> (pending_bits - 8));
        at += packing.field_bits;
        if (packing.by_words && at % 32 + packing.field_bits > 32)
            at += 32 - at % 32;
    }
    if (pending_bits)
        out[written] = (uint8_t)(write_buffer << (8 - pending_bits));
    packet->payload = out;
    packet->bits = (uint32_t)(8 * written + pending_bits);
    packet->is_repacked = true;
}

void repack_mark5b(struct packet *packet, unsigned item_bits, uint8_t *out)
{
    const uint8_t *in = packet->payload;
    for (size_t i = 0; i < packet->bits / 8; i++)
        out[i] = (uint8_t)(item_bits == 1 ? ~in[i] : (in[i] & 0x55) << 1 | (in[i] >> 1 & 0x55));
    packet->payload = out;
    packet->is_repacked = true;
}
