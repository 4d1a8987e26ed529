/* bad_checksums.h: tells a socket's wrong UDP checksums from its overflows. The kernel counts both
 * as drops of the socket, and keeps the checksums apart only for the whole host. */
#pragma once

#include <stdint.h>

/* Starts zeroed. */
struct bad_checksums {
    uint64_t total;     /* the host's count, as last read */
    uint64_t unclaimed; /* its recent growth, less the drops put down to it */
    int64_t expired_ns;
    int64_t overflows_until_ns; /* drops are taken for overflows, without a look */
};

/* Call often. Once a second it forgets the wrong checksums so far, which were other sockets'. */
void bad_checksums_expire(struct bad_checksums *state, int64_t now_ns);
/* Returns how many of these new drops had a wrong checksum. */
uint64_t bad_checksums_claim(struct bad_checksums *state, uint64_t drops, int64_t now_ns);
