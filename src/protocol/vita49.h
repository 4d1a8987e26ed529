/* vita49.h: the words of a VITA 49 packet, shared by the files that read and write them. */
#pragma once

#include "base/bytes.h"
#include "protocol/protocol.h"

enum packet_type {
    TYPE_DATA_WITHOUT_ID,
    TYPE_DATA,
    TYPE_EXTENSION_WITHOUT_ID,
    TYPE_EXTENSION,
    TYPE_CONTEXT,
    TYPE_LAST = 7,
};

enum {
    HAS_CLASS = 1 << 27,
    HAS_TRAILER = 1 << 26,
    IS_SPECTRUM = 1 << 24,
    TSI_UTC = 1,
    TSI_GPS = 2,
    TSI_OTHER = 3,
    TSF_PICOSECONDS = 2,
    TSF_FREE_RUNNING = 3,
    /* These bits have the same positions in a context packet's state field. */
    TRAILER_VALID_ENABLED = 1 << 30,
    TRAILER_VALID = 1 << 18,
    TRAILER_LOSS_ENABLED = 1 << 24,
    TRAILER_LOSS = 1 << 12,
    TRAILER_INVERSION_ENABLED = 1 << 26,
    TRAILER_INVERSION = 1 << 14,
    VRL_MAGIC = 0x56524C50,
    VRL_HEADER_BYTES = 8,
    VRL_BYTES = 12,
    /* Enough for the longest prologue, the indicator words and the fields up to the payload
     * format. */
    CONTEXT_BYTES = 160,
    DIFI_OUI = 0x6A621E,
    GR_DIFI_OUI = 0x7C386C, /* what gr-difi sends with its short context packets */
    DIFI_CLASS_CONTEXT = 1,
    DIFI_CLASS_VERSION = 4,
};

static inline size_t vita_prologue_bytes(uint32_t header)
{
    unsigned type = header >> 28;
    bool has_id = type != TYPE_DATA_WITHOUT_ID && type != TYPE_EXTENSION_WITHOUT_ID;
    size_t words = 1U + has_id + (header & HAS_CLASS ? 2U : 0) + (header >> 22 & 3 ? 1U : 0) +
                   (header >> 20 & 3 ? 2U : 0);
    return 4 * words;
}

static inline size_t vita_claimed_bytes(uint32_t header)
{
    size_t claimed = 4 * (size_t)(header & 0xFFFF);
    return header >> 28 <= TYPE_LAST && claimed >= vita_prologue_bytes(header) ? claimed : 0;
}

/* Returns the class id, or 0 if the packet has none. */
static inline uint64_t vita_class_id(const uint8_t *words)
{
    uint32_t header = load_be32(words);
    unsigned type = header >> 28;
    bool has_id = type != TYPE_DATA_WITHOUT_ID && type != TYPE_EXTENSION_WITHOUT_ID;
    return header & HAS_CLASS ? load_be64(words + (has_id ? 8 : 4)) : 0;
}

static inline uint32_t vita_oui(uint64_t class_id)
{
    return class_id >> 32 & 0xFFFFFF;
}

static inline bool vita_is_difi(uint64_t class_id)
{
    return vita_oui(class_id) == DIFI_OUI || vita_oui(class_id) == GR_DIFI_OUI;
}

/* Whether the packet's words are little-endian, as some libraries send them. */
static inline bool vita_is_swapped(const uint8_t *data, size_t bytes)
{
    return vita_claimed_bytes(load_be32(data)) != bytes &&
           vita_claimed_bytes(load_le32(data)) == bytes;
}

/* Returns the packet's first words in network order: `data` itself, or `copy`. */
static inline const uint8_t *vita_to_network_order(const uint8_t *data, size_t bytes,
                                                   uint8_t copy[CONTEXT_BYTES])
{
    if (!vita_is_swapped(data, bytes))
        return data;
    memset(copy, 0, CONTEXT_BYTES);
    for (size_t at = 0; at < MIN(bytes, CONTEXT_BYTES); at += 4)
        store_be32(copy + at, load_le32(data + at));
    return copy;
}

/* vita49_header.c. The first implements write_header, and the second returns the end of what it
 * wrote. */
size_t vita_write_header(const struct tx_packet *tx_packet, uint8_t *data);
uint8_t *vita_write_prologue(const struct tx_packet *tx_packet, uint8_t *at, enum packet_type type,
                             uint32_t body_bits);

/* vita49_context.c. Whether the fields that a context packet announces are all there. */
bool vita_has_fields(const uint8_t *words, size_t bytes);
/* These two implement read_context and write_context of struct protocol_ops. */
void vita_read_context(const struct packet *packet, struct context *context);
size_t vita_write_context(const struct tx_packet *tx_packet, uint8_t *data);
