/* repack.h: takes the unused bits and tags out of loosely packed payloads, so that every later
 * stage sees samples back to back. It is the one case in which the host touches each sample. */
#pragma once

#include "protocol/packet.h"

/* Rewrites the packet's payload into `out`, which may be the payload itself. */
void repack_packet(struct packet *packet, struct packing packing, unsigned item_bits, uint8_t *out);
