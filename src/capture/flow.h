/* flow.h: a flow is the source address, destination address and destination port of a captured UDP
 * datagram. */
#pragma once

#include <stdint.h>

/* IPv4 addresses are filled out with zeros. The struct has no padding, so memcmp compares flows. */
struct flow {
    uint8_t source[16], destination[16];
    uint16_t port; /* the destination port; the source port changes when a sender restarts */
    uint16_t is_ipv6;
};
