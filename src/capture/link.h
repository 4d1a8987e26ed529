/* link.h: finds the UDP payload in a captured frame. */
#pragma once

#include "base/counters.h"

#include <stdbool.h>

struct datagram {
    const uint8_t *payload; /* NULL if the frame is of no use, for `cause` */
    size_t bytes;
    enum drop_cause cause;
    uint8_t destination[16 + 2]; /* address, zero-padded, and port */
};

/* `link_type` is a libpcap DLT_ value. */
bool link_is_supported(int link_type);
/* `is_snapped`: the frame was longer on the wire than `bytes`. */
struct datagram link_decode(int link_type, const uint8_t *frame, size_t bytes, bool is_snapped);
