/* packet.h: a parsed packet, and the context that describes its samples. A substream is the packets
 * that share one counter: one signal, or several that are interleaved. */
#pragma once

#include "base/format.h"

#include <stdint.h>

enum packet_kind {
    PACKET_DATA,
    PACKET_CONTEXT, /* describes samples; the payload is the whole packet */
    /* Context that was not received as a packet: it comes from a recording's metadata, from a data
     * header, or from reading ahead in a file. */
    PACKET_METADATA,
    /* A whole datagram that arrived before the protocol was known. `substream` is the index of its
     * source, and `count` is the bytes that came before it from that source. */
    PACKET_UNPARSED,
    PACKET_OTHER,  /* valid in the protocol, but holds nothing that wirefft uses */
    PACKET_MARKER, /* a slice marker in a file; `count` is an enum slice_marker */
    PACKET_DROP,
};

enum slice_marker {
    MARKER_BEGIN, /* the slice to be processed begins here */
    MARKER_END,
    MARKER_SEEK, /* packets were skipped here, on the way to MARKER_BEGIN */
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
    /* The header's counter. struct counting says what it counts. */
    uint64_t count;
    /* What a data packet's header says about its samples, in the protocol's own encoding; or 0. */
    uint64_t format_code;
    int64_t arrival_ns;
    struct timestamp timestamp;
    uint32_t bits;        /* of the payload */
    uint32_t substream;   /* the substream's id */
    uint32_t fingerprint; /* hash of the payload's start, to tell a restart from a duplicate */
    uint32_t lost_before; /* packets that this host lost from the same source just before it */
    /* In a capture, a hash of the addresses above the 16-bit destination port; otherwise 0. */
    uint32_t flow;
    uint8_t kind;
    uint8_t cause;             /* enum drop_cause, for PACKET_DROP */
    bool is_invalid : 1;       /* it advances the count, but its samples are a gap */
    bool is_discontinuity : 1; /* a recording says that it does not continue the previous packet */
    bool is_repacked : 1;      /* the unused bits between its samples have been removed */
};

enum context_field {
    CONTEXT_RATE = 1,
    CONTEXT_FORMAT = 2,
    CONTEXT_FREQUENCY = 4,
    CONTEXT_REFERENCE = 8,
    CONTEXT_INTERLEAVE = 16,
    CONTEXT_INVERSION = 32,
};

/* The layout of big-endian components with unused bits between them. All zero if there are none. */
struct packing {
    unsigned field_bits; /* a component lies at the top of its field */
    bool by_words;       /* a field never crosses from one 32-bit word to the next */
};

/* What a sender has said about the samples of one substream. */
struct context {
    unsigned known; /* of enum context_field */
    long double rate_hz;
    struct format format;    /* has 0 bits if `unsupported` says why it cannot be read */
    const char *unsupported; /* static text */
    double frequency_hz;     /* the true frequency of the component that lies at `if_hz` */
    double offset_hz, if_hz;
    double reference_db;
    struct packing packing;
    unsigned interleave;
    bool inverted;
};
