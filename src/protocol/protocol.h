/* protocol.h: packet layouts. A protocol is one file and one line in protocol.c's table. */
#pragma once

#include "base/counters.h"
#include "config/config.h"
#include "protocol/packet.h"

/* How a packet's count places its samples. */
struct counting {
    unsigned bits; /* the count wraps at this width */
    enum counter_unit unit;
    int64_t scale;
    bool shared;     /* equal counts in different lanes mean the same instant */
    bool padded;     /* packets hold whole samples, vary in size, and may end in padding */
    bool local;      /* this host counts, so nothing is ever out of order, and loss is unseen */
    bool per_source; /* lane N is source N */
};

/* One source's view of the protocol. */
struct parser {
    const struct input_config *input;
    unsigned source;
    uint64_t bytes_seen;
};

/* A packet that `wirefft send` is about to write. */
struct outgoing {
    const struct input_config *input;
    uint32_t lane;
    uint64_t index;  /* of the packet in its lane */
    uint64_t sample; /* index of its first sample */
    double rate_hz;
    int64_t start_s; /* UTC of sample 0 */
    uint32_t payload_bits;
};

struct protocol_ops {
    const char *name;
    bool describes_itself; /* packets can give the rate and the format */
    unsigned payload_step; /* payloads are padded to a multiple of this many bytes */

    int (*check)(const struct config *config, struct error *err);
    struct counting (*counting)(const struct input_config *input);
    /* Capture thread. Reads the header only, into a zeroed packet. */
    void (*parse)(struct parser *parser, const uint8_t *data, size_t bytes, struct packet *packet);

    /* Returns the header's length. */
    size_t (*write_header)(const struct outgoing *outgoing, uint8_t *data);

    /* These two exist only where the protocol describes itself. The first updates the fields of
     * `context` that a PACKET_CONTEXT gives; the second writes one, and returns its length. */
    void (*read_context)(const struct packet *packet, struct context *context);
    size_t (*write_context)(const struct outgoing *outgoing, uint8_t *data);
};

extern const struct protocol_ops protocol_vita49, protocol_counter, protocol_raw;

/* Resolves input.protocol and checks that the config suits it. `has_packets` is false for sources
 * of bare samples. */
int protocol_choose(const struct protocol_ops **out, const struct config *config, bool has_packets,
                    struct error *err);

/* The context fields without which this config cannot place a lane's samples. */
unsigned protocol_needed_context(const struct config *config);

static inline void packet_drop(struct packet *packet, enum drop_cause cause)
{
    packet->kind = PACKET_DROP;
    packet->cause = (uint8_t)cause;
}
