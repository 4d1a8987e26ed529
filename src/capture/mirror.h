/* mirror.h: notices a frame that a capture holds twice, as from a mirror port or a bond. */
#pragma once

#include "capture/link.h"

/* A zeroed struct has seen no datagram. */
struct mirror {
    struct mirror_entry {
        uint64_t flow_hash;
        uint64_t hash; /* of the length and both ends of the payload */
        uint16_t ip_id;
        bool has_own_id; /* it differs from that of the datagram before it in its flow */
        bool was_repeated;
    } recent[64];
    uint64_t count;
};

/* Call for each datagram, in order. */
bool mirror_is_copy(struct mirror *mirror, const struct datagram *datagram);
