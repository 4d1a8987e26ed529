/* lookahead.h: finds bare packets among the bytes that lie ahead in a file or pipe. */
#pragma once

#include "capture/reader.h"

/* A run of fill pattern is certain from this length on. */
enum {
    MIN_FILL_BYTES = 32
};

/* Returns the packet length stated by the header `at` bytes ahead, whether or not the file holds
 * that much. Returns 0 if there is no header. */
size_t lookahead_stated_length(const struct protocol_ops *protocol, struct reader *reader,
                               size_t at);
/* Returns the length of the packet `at` bytes ahead, or 0 if no complete packet is there. */
size_t lookahead_packet_length(const struct protocol_ops *protocol, struct reader *reader,
                               size_t at);
/* Returns how many bytes of a recorder's fill pattern lie `at` bytes ahead, up to `most`. */
size_t lookahead_fill_bytes(const struct protocol_ops *protocol, struct reader *reader, size_t at,
                            size_t most);
/* Returns whether packets of this protocol lie ahead, and not samples. */
bool lookahead_has_packets(const struct protocol_ops *protocol, struct reader *reader,
                           const struct input_config *input);
