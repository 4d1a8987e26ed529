/* repack.h: rewrites a payload so that every later stage sees plain samples back to back. It is the
 * only case in which the host touches each sample. */
#pragma once

#include "protocol/packet.h"

/* Both rewrite the packet's payload into `out`, which may be the payload itself. */
void repack_fields(struct packet *packet, struct packing packing, unsigned item_bits, uint8_t *out);
void repack_mark5b(struct packet *packet, unsigned item_bits, uint8_t *out);
