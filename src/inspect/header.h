/* header.h: works out an unknown fixed header, from how its bytes change from packet to packet. */
#pragma once

#include "config/config.h"

enum {
    HEADER_LEAST_PACKETS = 8,
    HEADER_MOST_PACKETS = 2048
};

/* Packets of one size, in order of arrival. */
struct specimens {
    const uint8_t *packets[HEADER_MOST_PACKETS];
    size_t count, bytes;
};

struct header_guess {
    struct header_field counter, signal;
    uint64_t step; /* of the counter, from one of a signal's packets to the next */
    size_t bytes;
};

/* False if no field counts. */
bool header_guess(const struct specimens *specimens, struct header_guess *guess);
