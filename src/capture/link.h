/* link.h: finds the UDP payload in a captured link-layer frame. */
#pragma once

#include "base/counters.h"
#include "capture/flow.h"

#include <stdbool.h>

/* Byte offsets within a link-layer frame that holds an IP fragment of a UDP datagram. */
struct fragment {
    size_t ip_at, data_at, bytes;
    size_t next_header_at; /* IPv6: the Next Header byte that points to the fragment header */
    size_t offset;         /* of the fragment's data in the reassembled datagram */
    uint32_t id;
    bool is_last;
};

struct datagram {
    const uint8_t *payload; /* NULL if the frame is unusable; `cause` then says why */
    size_t bytes;
    enum drop_cause cause;
    struct flow flow;
    int link_type;
    uint16_t own_ethertype; /* unless it is IP, or a protocol that any network has; else 0 */
    unsigned n_tags, vlan;  /* VLAN tags, and the outermost one's id */
    uint16_t sender_port;
    uint16_t ip_id;           /* 0 for IPv6 */
    uint64_t began_at;        /* if it was reassembled: as in struct link_frame */
    struct fragment fragment; /* if the cause is DROP_FRAGMENT */
};

/* `link_type` is a libpcap DLT_ value. */
bool link_is_supported(int link_type);
/* Decodes the link, IP and UDP headers. `is_truncated` says that the frame was longer than `bytes`
 * on the wire. */
struct datagram link_decode(int link_type, const uint8_t *frame, size_t bytes, bool is_truncated);
/* Returns the offset of the EtherType in the link's header, or -1 if it has none. */
int link_ethertype_at(int link_type);
size_t link_header_bytes(int link_type);
