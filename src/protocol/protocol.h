/* protocol.h: packet layouts. A protocol is one file and one line in probe.c's table. */
#pragma once

#include "base/counters.h"
#include "config/config.h"
#include "protocol/packet.h"

/* How a packet's count places its samples. */
struct counting {
    unsigned bits; /* the count wraps at this width */
    enum counter_unit unit;
    int64_t scale;
    bool shared;         /* equal counts in different lanes mean the same instant */
    bool padded;         /* packets hold whole samples, vary in size, and may end in padding */
    bool local;          /* this host counts, so nothing is ever out of order, and loss is unseen */
    bool per_source;     /* lane N is source N */
    bool dated;          /* a timestamp is exact, and serves only to date a segment */
    bool splits_samples; /* the sender is known to split samples between packets */
};

/* One source's view of the protocol. */
struct parser {
    const struct input_config *input;
    unsigned source;
    uint64_t bytes_seen;
    size_t single_bytes; /* of the last packet that protocol_split found in a capture */
};

/* A packet that `wirefft send` is about to write. */
struct outgoing {
    const struct input_config *input;
    uint32_t substream;
    uint64_t index;  /* of the packet in its lane */
    uint64_t sample; /* index of its first sample */
    double rate_hz;
    int64_t start_s; /* UTC of sample 0 */
    uint32_t payload_bits;
};

struct protocol_ops {
    const char *name;
    unsigned context_fields; /* the context fields that its packets can give */
    bool has_ids;            /* its header always tells lanes apart */
    bool fills_seconds;      /* a second is a whole number of packets */
    unsigned payload_step;   /* payloads are padded to a multiple of this many bytes */
    const char *test_format; /* that `wirefft send` uses unless told */

    int (*check)(const struct config *config, struct error *err);
    struct counting (*counting)(const struct input_config *input);
    /* The length that the packet at `data` claims, which may be more or less than `bytes`; 0 if it
     * is none of ours. NULL where headers give no length. */
    size_t (*measure)(const uint8_t *data, size_t bytes);
    /* Capture thread. Reads the header only, into a zeroed packet. */
    void (*parse)(struct parser *parser, const uint8_t *data, size_t bytes, struct packet *packet);
    /* Updates the fields of `context` that a context packet or a note gives. NULL if none can. */
    void (*read_context)(const struct packet *packet, struct context *context);
    /* Both return a length. The second is NULL where there are no context packets. */
    size_t (*write_header)(const struct outgoing *outgoing, uint8_t *data);
    size_t (*write_context)(const struct outgoing *outgoing, uint8_t *data);
};

extern const struct protocol_ops protocol_vita49, protocol_vdif, protocol_spead, protocol_counter,
    protocol_raw, protocol_gnuradio_sized, protocol_gnuradio_numbered, protocol_gnuradio_bare;

/* Parses one packet into `packet`, of which only the arrival and the flow may be set. */
void protocol_read(const struct protocol_ops *protocol, struct parser *parser, const uint8_t *data,
                   size_t bytes, struct packet *packet);
/* Whether the datagram is one or more whole packets, by their own lengths. */
bool protocol_fills(const struct protocol_ops *protocol, const uint8_t *data, size_t bytes);
/* The length of the datagram's first packet. There are several where a sender bundles them, or
 * where offload has merged them before they were captured. */
size_t protocol_split(const struct protocol_ops *protocol, struct parser *parser,
                      const uint8_t *data, size_t bytes, bool is_captured);

/* The context fields without which this config cannot place a lane's samples. */
unsigned protocol_needed_context(const struct config *config);
/* Signals that take turns in a lane. A set key overrides the context, which may be NULL. */
unsigned protocol_interleave(const struct config *config, const struct context *context);

static inline void packet_drop(struct packet *packet, enum drop_cause cause)
{
    packet->kind = PACKET_DROP;
    packet->cause = (uint8_t)cause;
}
