/* packet.h: a parsed packet, and the context that describes its samples. A substream is the packets
 * that share one counter: one signal, or several that are interleaved. */
#pragma once

#include "base/channels.h"
#include "protocol/origin.h"

#include <stdint.h>

enum packet_kind {
    PACKET_DATA,
    PACKET_CONTEXT, /* describes samples; the payload is the whole packet */
    /* Context that was not received as a packet: it comes from a data header, or from reading ahead
     * in a file. */
    PACKET_METADATA,
    PACKET_DESCRIPTION, /* the payload is a struct context, which replaces the substream's */
    /* A whole datagram that arrived before the protocol was known. `count` is the bytes that came
     * before it from its source. */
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
    bool may_count_leaps; /* the sender calls it UTC, which may or may not count leap seconds */
};

struct packet {
    const uint8_t *payload;
    /* The header's counter. struct counting says what it counts. */
    uint64_t count;
    /* What a data packet's header says about its samples, in the protocol's own encoding; or 0. */
    uint64_t format_code;
    int64_t arrival_ns;
    struct timestamp timestamp;
    uint32_t bits;         /* of the payload */
    uint32_t substream;    /* the substream's id */
    uint32_t fingerprint;  /* hash of the payload's start, to tell a restart from a duplicate */
    uint32_t lost_before;  /* packets that this host lost from the same source just before it */
    uint32_t block_offset; /* bytes of its heap that come before its payload */
    struct origin origin;
    /* Where its datagram lies around `payload`, and one more than the index of the candidate
     * protocol that parsed it, or 0. They let another protocol parse it again. */
    uint16_t header_bytes, datagram_bytes;
    uint8_t parsed_by;
    uint8_t kind;
    uint8_t cause;             /* enum drop_cause, for PACKET_DROP */
    bool is_invalid : 1;       /* it advances the count, but its samples are a gap */
    bool has_loss : 1;         /* the sender says that samples were lost before or within it */
    bool is_discontinuity : 1; /* it does not continue the previous packet, whatever its count */
    bool is_handover : 1;      /* that is because it comes from another host */
    bool is_repacked : 1;      /* its payload has been rewritten in the plain format */
    bool keeps_header : 1;     /* a copy must include the `header_bytes` before the payload */
};

enum {
    SUBSTREAM_HASHES = 1 << 14
};

static inline unsigned substream_hash(uint32_t id)
{
    return id * 0x9E3779B1U / (UINT32_MAX / SUBSTREAM_HASHES + 1);
}

/* Whether a packet of this kind was received, and so appears in the counters. */
static inline bool packet_is_counted(const struct packet *packet)
{
    return packet->kind != PACKET_METADATA && packet->kind != PACKET_DESCRIPTION &&
           packet->kind != PACKET_MARKER;
}

enum context_field {
    CONTEXT_RATE = 1,
    CONTEXT_FORMAT = 2,
    CONTEXT_FREQUENCY = 4,
    CONTEXT_REFERENCE = 8,
    CONTEXT_INTERLEAVE = 16,
    CONTEXT_INVERSION = 32,
};

/* How a payload differs from plain samples of its format. All zero if it does not. */
struct packing {
    unsigned field_bits; /* each big-endian component lies at the top of a field this wide */
    bool by_words;       /* a field never crosses from one 32-bit word to the next */
    bool is_mark5b;      /* 2-bit codes have their bits exchanged, and 1-bit codes are inverted */
};

/* How one of a substream's channels differs from its context. */
struct channel_tuning {
    double offset_hz;
    bool inverted;
};

/* What a sender has said about the samples of one substream. */
struct context {
    unsigned known; /* of enum context_field */
    long double rate_hz;
    struct format format;    /* has 0 bits if `unsupported` says why it cannot be read */
    const char *unsupported; /* static text */
    double frequency_hz;     /* the true frequency of the component that lies at `if_hz` */
    double offset_hz, if_hz;
    const struct channel_tuning *channels; /* for each of `interleave` channels; or NULL */
    double reference_db;
    double adjustment_ns; /* added to timestamps, to give the time at the reference point */
    struct packing packing;
    unsigned interleave, interleave_run; /* a run of 0 is not given */
    struct channels channelised;         /* of a recording */
    uint32_t heap_bytes;  /* if channelised samples come in heaps of several packets */
    uint32_t packet_bits; /* if the format is inferred from the payload size: that size */
    bool inverted;
    bool is_invalid; /* the samples are not valid until further notice */
};
