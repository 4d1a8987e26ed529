/* link.h: finds the UDP payload in a captured frame. */
#pragma once

#include "base/counters.h"
#include "capture/flow.h"

#include <stdbool.h>

/* Where a frame's parts lie, if it holds an IP fragment of a UDP datagram. */
struct fragment {
    size_t ip_at, data_at, bytes;
    size_t next_header_at; /* IPv6: of the byte that names the fragment header */
    size_t offset;         /* of its data in the whole */
    uint32_t id;
    bool is_last;
};

struct datagram {
    const uint8_t *payload; /* NULL if the frame is of no use, for `cause` */
    size_t bytes;
    enum drop_cause cause;
    struct flow flow;
    struct fragment fragment; /* if the cause is DROP_FRAGMENT */
};

/* `link_type` is a libpcap DLT_ value. */
bool link_is_supported(int link_type);
/* `is_truncated`: the frame was longer on the wire than `bytes`. */
struct datagram link_decode(int link_type, const uint8_t *frame, size_t bytes, bool is_truncated);
