/* fixed_packets.h: finds the packets of input.packet_bytes in a file or pipe. Nothing in them gives
 * their length, so only input.header.match can show damage, and where they go on after it. */
#pragma once

#include "capture/source.h"

/* Lists the next packet, or one drop for damaged bytes, and returns the bytes consumed. */
size_t fixed_packets_list_next(struct source *source, struct block_writer *block_writer);
