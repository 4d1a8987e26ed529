/* flow.h: the two ends of captured datagrams. */
#pragma once

#include "base/bytes.h"

#include <stdbool.h>

/* IPv4 addresses are zero-padded. There is no padding, so flows compare as bytes. */
struct flow {
    uint8_t source[16], destination[16];
    uint16_t port; /* of the destination; the source's changes when a sender restarts */
    uint16_t is_ipv6;
};

/* As in struct packet: never 0. */
static inline uint32_t flow_code(const struct flow *flow)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < sizeof(flow->source); at += 8)
        hash = ((hash ^ load_le64(flow->source + at)) * UINT64_C(0x9E3779B97F4A7C15) ^
                load_le64(flow->destination + at)) *
               UINT64_C(0xD6E8FEB86659FD93);
    return (uint32_t)(hash >> 48 | 1) << 16 | flow->port;
}
