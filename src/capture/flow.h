/* flow.h: a flow is the source address, destination address and destination port of a captured UDP
 * datagram. */
#pragma once

#include "base/bytes.h"

#include <stdbool.h>

/* IPv4 addresses are filled out with zeros. The struct has no padding, so memcmp compares flows. */
struct flow {
    uint8_t source[16], destination[16];
    uint16_t port; /* the destination port; the source port changes when a sender restarts */
    uint16_t is_ipv6;
};

/* Returns the value for packet.flow: a 16-bit hash of the addresses above the port. Never 0. */
static inline uint32_t flow_code(const struct flow *flow)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < sizeof(flow->source); at += 8)
        hash = ((hash ^ load_le64(flow->source + at)) * UINT64_C(0x9E3779B97F4A7C15) ^
                load_le64(flow->destination + at)) *
               UINT64_C(0xD6E8FEB86659FD93);
    return (uint32_t)(hash >> 48 | 1) << 16 | flow->port;
}
