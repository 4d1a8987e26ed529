/* header.h: infers the layout of an unknown fixed-size header from how its bytes change between
 * packets. */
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
    uint64_t step; /* how much the counter rises between consecutive packets of one signal */
    size_t bytes;  /* length of the header */
};

/* Returns false if there are too few packets, or if no field behaves like a counter. */
bool header_guess(const struct packet_set *packet_set, struct header_guess *guess);
