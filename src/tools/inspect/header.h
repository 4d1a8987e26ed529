/* header.h: works out an unknown fixed header, from how its bytes change from packet to packet. */
#pragma once

#include "config/config.h"

enum {
    HEADER_MIN_PACKETS = 8,
    HEADER_MAX_PACKETS = 2048
};

/* Packets of one size, in order of arrival. */
struct packet_set {
    const uint8_t *packets[HEADER_MAX_PACKETS];
    size_t count, bytes;
};

struct header_guess {
    struct header_field counter, signal;
    uint64_t step; /* of the counter, from one of a signal's packets to the next */
    size_t bytes;
};

/* False if no field counts. */
bool header_guess(const struct packet_set *packet_set, struct header_guess *guess);
