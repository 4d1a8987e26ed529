/* origin.h: where a packet came from. Packets with equal origins form a flow. */
#pragma once

#include "base/bytes.h"
#include "base/text.h"

#include <stdint.h>
#include <string.h>

/* The struct has no padding, so its bytes can be compared. */
struct origin {
    uint32_t host;        /* from origin_host; 0 if the packet did not cross a network */
    uint16_t destination; /* a hash of the destination address, if `is_captured` */
    uint16_t port, sender_port;
    uint8_t source; /* the index in input.source */
    bool is_captured;
};

_Static_assert(sizeof(struct origin) == 12, "origin_equal compares 12 bytes");

/* Returns an IPv4 address itself, and for IPv6 a hash in the range that IPv4 reserves. */
uint32_t origin_host(const void *address, bool is_ipv6);
struct label origin_label_host(uint32_t host);

static inline bool origin_equal(const struct origin *a, const struct origin *b)
{
    /* Two words compare without a call. */
    const uint8_t *left = (const uint8_t *)a, *right = (const uint8_t *)b;
    return load_le64(left) == load_le64(right) && load_le32(left + 8) == load_le32(right + 8);
}
