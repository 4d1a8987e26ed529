/* protocol.h: packet layouts. A protocol is one file and one line in probe.c's table. */
#pragma once

#include "base/bytes.h"
#include "base/counters.h"
#include "config/config.h"
#include "protocol/packet.h"

/* How a packet's count places its samples. */
struct counting {
    unsigned bits; /* the count wraps at this width */
    uint64_t
        first; /* the value that follows the top one; a packet's count is its value less this */
    enum counter_unit unit;
    int64_t scale;   /* units for each tick of the count */
    int64_t divisor; /* above 1: this many ticks make `scale` units */
    bool
        has_seconds; /* the count is made of timestamp.seconds and a counter; see counting_second */
    bool shared;     /* equal counts in different substreams mean the same instant */
    bool padded;     /* packets hold whole samples, vary in size, and may end in padding */
    bool local;      /* this host makes the count, so it shows no reordering and no network loss */
    bool per_source; /* substream N is source N */
    bool has_exact_time; /* timestamps are exact, and are used only for a segment's start time */
    bool splits_samples; /* the sender is known to split samples between packets */
};

/* Returns the number of counts after which they repeat. */
static inline long double counting_range(const struct counting *counting)
{
    return (long double)low_bits(counting->bits) + 1 - counting->first;
}

/* Returns a count as a number. It is negative for a value below `first`. */
static inline __int128 counting_value(const struct counting *counting, uint64_t count)
{
    return (__int128)(count + counting->first) - counting->first;
}

/* Returns the ticks from one count to another, the shorter way round. Exactly half the range
 * counts as forwards. */
static inline int64_t counting_distance(const struct counting *counting, uint64_t from, uint64_t to)
{
    uint64_t mask = low_bits(counting->bits), ahead = (to - from) & mask;
    if (!counting->first || counting->bits > 62)
        return (int64_t)(ahead > mask / 2 + 1 ? ahead | ~mask : ahead);
    int64_t range = (int64_t)(mask + 1 - counting->first);
    int64_t rest = ((int64_t)(to - from) % range + range) % range;
    return rest > range / 2 ? rest - range : rest;
}

/* Returns the whole number of units that is nearest to some ticks. */
static inline __int128 counting_units(const struct counting *counting, __int128 ticks)
{
    ticks *= counting->scale;
    if (counting->divisor <= 1)
        return ticks;
    return (ticks + (ticks < 0 ? -counting->divisor : counting->divisor) / 2) / counting->divisor;
}

static inline int64_t counting_unit_bits(enum counter_unit unit, uint32_t packet_bits,
                                         unsigned stride_bits)
{
    const int64_t bits[] = {[UNIT_PACKETS] = packet_bits,
                            [UNIT_SAMPLES] = stride_bits,
                            [UNIT_BYTES] = 8,
                            [UNIT_BITS] = 1};
    return bits[unit];
}

/* Returns the sample with which a second begins. */
__int128 counting_second(uint32_t seconds, long double rate_hz);

/* The parsing state of one source. */
struct parser {
    const struct input_config *input;
    unsigned source;
    uint64_t bytes_seen;
    size_t last_packet_bytes; /* the packet length that protocol_split last found in a capture */
    /* The latest header.seconds, and its count. */
    uint32_t seconds;
    uint64_t second_count;
};

/* A packet that `wirefft send` is about to write. */
struct tx_packet {
    const struct input_config *input;
    uint32_t substream;
    uint64_t index;  /* of the packet in its substream */
    uint64_t sample; /* index of its first sample */
    double rate_hz;
    int64_t start_s; /* UTC of sample 0 */
    uint32_t payload_bits;
    int64_t start_ps;   /* after `start_s`; only VITA 49 takes it */
    bool is_big_endian; /* the payload is, whatever input.format says of a file */
};

/* A sender's substreams are each signal id's groups of channels in turn. */
uint32_t tx_packet_signal_id(const struct tx_packet *tx_packet);
/* Returns the value that stands for the packet's first channel. */
uint64_t tx_packet_channel(const struct tx_packet *tx_packet);

struct protocol_ops {
    const char *name;
    unsigned context_fields; /* the context fields that its packets can give */
    bool has_ids;            /* its header always holds a substream id */
    bool has_sub_bands;      /* its signals often differ in frequency, and no header says so */
    bool is_big_endian;      /* its samples are, unless the receiver is told otherwise */
    bool whole_packets_per_second; /* each second must hold a whole number of packets */
    unsigned payload_step;         /* payloads are padded to a multiple of this many bytes */
    const char *test_format;       /* the default format of `wirefft send` */

    int (*check)(const struct config *config, struct error *err);
    struct counting (*counting)(const struct input_config *input);
    /* Returns the length that the packet at `data` claims, which may be more or less than `bytes`,
     * or 0 if it is not of this protocol. NULL if headers give no length. */
    size_t (*measure)(const uint8_t *data, size_t bytes);
    /* Returns how many of the bytes at `data` are a recorder's fill pattern. May be NULL. */
    size_t (*measure_fill)(const uint8_t *data, size_t bytes);
    /* Reads only the header, into a zeroed packet. Runs on capture threads, and on the dispatcher
     * for datagrams that arrived before the protocol was known. */
    void (*parse)(struct parser *parser, const uint8_t *data, size_t bytes, struct packet *packet);
    /* Updates the fields of `context` that a context or metadata packet gives. NULL if the protocol
     * has neither. */
    void (*read_context)(const struct packet *packet, struct context *context);
    /* Corrects the format in `context` by what a substream's first packets show. May be NULL. */
    void (*infer_format)(const struct packet *const *packets, size_t count,
                         struct context *context);
    /* Both return the bytes written. write_context is NULL if there are no context packets. */
    size_t (*write_header)(const struct tx_packet *tx_packet, uint8_t *data);
    size_t (*write_context)(const struct tx_packet *tx_packet, uint8_t *data);
};

extern const struct protocol_ops protocol_vita49, protocol_vdif, protocol_spead, protocol_counter,
    protocol_raw, protocol_gnuradio_sized, protocol_gnuradio_numbered, protocol_gnuradio_bare;

/* Parses one packet into `packet`, which must be zero except for its arrival time and origin. */
void protocol_read(const struct protocol_ops *protocol, struct parser *parser, const uint8_t *data,
                   size_t bytes, struct packet *packet);
/* Returns the length of the whole packets in a datagram, by the lengths in their headers. Returns 0
 * unless nothing but padding follows them. */
size_t protocol_whole_bytes(const struct protocol_ops *protocol, const uint8_t *data, size_t bytes);
/* Returns the length of the datagram's first packet. A datagram holds several if the sender
 * combines them, or if network offload merged them before they were captured. Takes any padding
 * after the last packet off `bytes`. */
size_t protocol_split(const struct protocol_ops *protocol, struct parser *parser,
                      const uint8_t *data, size_t *bytes, bool is_captured);

/* Returns the context fields that this config needs from the input. */
unsigned protocol_needed_context(const struct config *config);
/* Returns how many signals are interleaved in a substream. input.interleave, if set, overrides the
 * context, which may be NULL. */
unsigned protocol_interleave(const struct config *config, const struct context *context);

static inline void packet_drop(struct packet *packet, enum drop_cause cause)
{
    packet->kind = PACKET_DROP;
    packet->cause = (uint8_t)cause;
}
