#include "sequencer/repack.h"

#include "base/bytes.h"

void repack_packet(struct packet *packet, struct packing packing, unsigned item_bits, uint8_t *out)
{
    const uint8_t *in = packet->payload;
    uint64_t taken = 0, kept = 0;
    size_t n_taken = 0, n_kept = 0, written = 0;
    for (size_t at = 0; at + packing.field_bits <= packet->bits;) {
        for (; n_taken < at + item_bits; n_taken += 8)
            taken = taken << 8 | in[n_taken / 8];
        kept = kept << item_bits | (taken >> (n_taken - at - item_bits) & low_bits(item_bits));
        for (n_kept += item_bits; n_kept >= 8; n_kept -= 8)
            out[written++] = (uint8_t)(kept >> (n_kept - 8));
        at += packing.field_bits;
        if (packing.by_words && at % 32 + packing.field_bits > 32)
            at += 32 - at % 32;
    }
    if (n_kept)
        out[written] = (uint8_t)(kept << (8 - n_kept));
    packet->payload = out;
    packet->bits = (uint32_t)(8 * written + n_kept);
    packet->is_repacked = true;
}
