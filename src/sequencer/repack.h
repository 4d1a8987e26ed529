/* repack.h: removes the unused bits and tags between the samples of a payload, so that every later
 * stage sees samples back to back. It is the only case in which the host touches each sample. */
#pragma once

#include "protocol/packet.h"

/* Rewrites the packet's payload into `out`, which may be the payload itself. */
void repack_packet(struct packet *packet, struct packing packing, unsigned item_bits, uint8_t *out);
