/* udp_batch.h: the messages of one call of recvmmsg. A message is a datagram, or several that GRO
 * has merged.
 *
 * A message's size is unknown until it arrives. So each gets a slot in the block, followed by a
 * spill buffer outside the block for the rest of a larger one. */
#pragma once

#include "base/address.h"
#include "base/bounds.h"
#include "capture/arrival.h"

#include <stdalign.h>

enum {
    BATCH_MESSAGES = 64
};

struct udp_message {
    uint8_t *data;
    size_t bytes;
    int64_t arrival_ns;
    int datagram_bytes; /* 0 unless GRO merged several */
    uint32_t drops;     /* the socket's count when the message was queued */
    uint32_t host;      /* as in struct origin */
    uint16_t sender_port;
};

struct udp_batch {
    /* Set by the caller. With no `slots`, the messages go wholly to the spill buffers. */
    uint8_t *slots;
    size_t slot_bytes;
    unsigned asked;
    struct arrival_clock clock;

    unsigned count;
    unsigned n_ties; /* messages that bear the same time as the one before */
    int failure;     /* errno, or 0 */
    bool has_spilt;
    struct udp_message messages[BATCH_MESSAGES];

    struct mmsghdr headers[BATCH_MESSAGES];
    struct iovec vectors[BATCH_MESSAGES][2];
    struct address senders[BATCH_MESSAGES];
    alignas(struct cmsghdr) uint8_t control[BATCH_MESSAGES][96];
    uint8_t spill[BATCH_MESSAGES][MAX_DATAGRAM];
};

/* Never waits. Several threads may each receive a batch from one socket. */
void udp_batch_receive(struct udp_batch *batch, int fd);
/* Moves every message wholly into its spill buffer. */
void udp_batch_leave_slots(struct udp_batch *batch);
