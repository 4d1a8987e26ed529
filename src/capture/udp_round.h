/* udp_round.h: reads a socket's waiting messages into a block, and gives them in order of arrival.
 *
 * While the capture thread keeps up, a round is one batch. Once it falls behind, a round is as many
 * batches as are waiting, which the pool reads side by side. They take messages in turn, so the
 * kernel's timestamps are needed to restore the order. Capture thread only. */
#pragma once

#include "capture/read_pool.h"
#include "capture/udp_batch.h"

enum {
    MAX_BATCHES = 32
};

struct udp_round {
    int fd;
    struct read_pool *pool; /* NULL for one reader */
    struct udp_batch *batches[MAX_BATCHES];
    struct arrival_clock clock;
    size_t backlog; /* an estimate of the messages that wait; 0 if one reader is to take them */

    unsigned n_batches, count;
    bool is_full; /* more messages may be waiting */
    const struct udp_message *messages[MAX_BATCHES * BATCH_MESSAGES];
};

/* Call udp_round_close even on failure. The caller sets `fd`. */
int udp_round_open(struct udp_round *round, unsigned n_readers, struct error *err);
void udp_round_close(struct udp_round *round);
/* Reads into `space`, or outside the block if that is NULL. Returns -1 and sets errno on failure.
 */
int udp_round_read(struct udp_round *round, uint8_t *space, size_t space_bytes, size_t slot_bytes);
