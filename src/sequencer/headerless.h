/* headerless.h: counts the bytes of datagrams that have no header, and keeps out those that are
 * evidently no samples. One such datagram would shift every later sample. */
#pragma once

#include "protocol/protocol.h"

/* The state of one source. A zeroed struct has seen no datagram. */
struct headerless {
    uint64_t bytes;     /* of samples so far */
    struct origin flow; /* of the last of them */
    int64_t last_ns;
    /* Since the last silence: the datagrams of samples, the size of the last, and whether any held
     * part of a sample. */
    uint64_t run_datagrams;
    size_t last_bytes;
    bool splits_samples;
    /* A sender may put a sequence number in a datagram of its own before each of samples: the last
     * such number or 0, the datagrams since, and whether two numbers have confirmed that. */
    uint64_t number, since_number;
    bool is_numbered;
};

enum headerless_verdict {
    HEADERLESS_SAMPLES,
    HEADERLESS_NUMBER,
    HEADERLESS_OTHER_FLOW, /* it went to another address or port */
};

/* Whether the datagram is too short to be samples, after datagrams that held whole ones. */
bool headerless_is_junk(const struct headerless *state, const struct packet *packet,
                        const struct input_config *input, int64_t timeout_ns);
/* For samples, sets the packet's count. For a number, adds any loss that it shows to
 * `lost_before`. */
enum headerless_verdict headerless_check(struct headerless *state, struct packet *packet,
                                         const struct input_config *input, int64_t timeout_ns);
