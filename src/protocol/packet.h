/* packet.h: what a protocol makes of one datagram. */
#pragma once

#include "base/format.h"

#include <stdint.h>

enum packet_kind {
    PACKET_DATA,
    PACKET_CONTEXT,  /* describes samples; the payload is the whole packet */
    PACKET_METADATA, /* context that is no packet: from metadata, a header, or further on in a file
                      */
    PACKET_UNPARSED, /* a whole datagram, from before the protocol was known */
    PACKET_OTHER,    /* belongs to the protocol, and says nothing that we use */
    PACKET_MARKER,   /* a place in a file; `count` is an enum slice_marker */
    PACKET_DROP,
};

enum slice_marker {
    MARKER_BEGIN, /* of the slice that is to be done */
    MARKER_END,
    MARKER_SEEK, /* packets were skipped here, on the way to the begin */
};

enum timestamp_kind {
    TIMESTAMP_NONE,
    TIMESTAMP_PICOSECONDS,
    TIMESTAMP_SAMPLES,
};

/* The sender's clock at a packet's first sample. */
struct timestamp {
    uint64_t fraction;
    uint32_t seconds; /* POSIX, if is_utc */
    uint8_t kind;
    bool is_utc;
};

struct packet {
    const uint8_t *payload;
    uint64_t count;
    uint64_t
        format_code; /* what a data packet says of its samples, in the protocol's own code; or 0 */
    int64_t arrival_ns;
    struct timestamp timestamp;
    uint32_t bits;        /* of the payload */
    uint32_t substream;   /* id of the lane: packets that share one counter */
    uint32_t fingerprint; /* of the payload's start: tells a restart from a duplicate */
    uint32_t lost_before; /* packets that this host lost from the same source just before it */
    uint32_t flow; /* in a capture: the destination port, below a hash of the addresses; else 0 */
    uint8_t kind;
    uint8_t cause;        /* enum drop_cause, for PACKET_DROP */
    bool is_invalid : 1;  /* it counts, but its samples are a gap */
    bool is_break : 1;    /* a recording says that it does not follow on from the one before */
    bool is_repacked : 1; /* its packing has been taken out */
};

enum context_field {
    CONTEXT_RATE = 1,
    CONTEXT_FORMAT = 2,
    CONTEXT_FREQUENCY = 4,
    CONTEXT_REFERENCE = 8,
    CONTEXT_INTERLEAVE = 16,
    CONTEXT_INVERSION = 32,
};

/* Big-endian components with unused bits between them. Zero where there are none. */
struct packing {
    unsigned field_bits; /* a component lies at the top of its field */
    bool by_words;       /* a field never crosses from one 32-bit word to the next */
};

/* What a sender has said about one lane. */
struct context {
    unsigned known; /* of enum context_field */
    long double rate_hz;
    struct format format;    /* 0 bits where `unsupported` says why it cannot be read */
    const char *unsupported; /* static text */
    double frequency_hz;     /* the true frequency of the component that lies at `if_hz` */
    double offset_hz, if_hz;
    double reference_db;
    struct packing packing;
    unsigned interleave;
    bool inverted;
};
