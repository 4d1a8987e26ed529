/* scenario.h: random senders, and the network between them and wirefft. A scenario is a few
 * disturbances with calm stretches between them. Every payload says where it truly belongs. */
#pragma once

#include "protocol/protocol.h"

enum {
    MAX_SCENARIO_SIGNALS = 3,
    MAX_DISTURBANCES = 3,
    /* A packet lasts a tick, and input.max_gap is 100 of them. */
    TICK_NS = 1000000,
    SAMPLES_PER_PACKET = 16,
    PAYLOAD_BYTES = 4 * SAMPLES_PER_PACKET,
    /* After each disturbance: the ticks within which all signals must be placed again, and those
     * for which that is then checked. */
    RECOVERY_TICKS = 300,
    CHECKED_TICKS = 40,
};

struct identity {
    uint32_t run; /* counts the sender's restarts and the steps of its clock */
    uint32_t signal;
    int64_t slot;    /* its place in the run, in packets */
    int64_t time_ns; /* what the sender's clock says, if packets have timestamps; else 0 */
    uint32_t frequency_hz;
    bool is_stray, must_be_placed;
};

struct datagram_sent {
    int64_t arrival_ns;
    uint32_t order, host, lost_before;
    uint16_t port, bytes;
    uint8_t data[128 + PAYLOAD_BYTES];
};

struct scenario {
    const struct config *config;
    char story[512]; /* for the message of a failure */
    bool is_live;
    int64_t step_at_ns, step_ns;     /* the host's clock is stepped once, by this much */
    struct datagram_sent *datagrams; /* in order of arrival */
    size_t count, must_be_placed;
};

void scenario_make(struct scenario *scenario, uint64_t seed);
void scenario_free(struct scenario *scenario);
