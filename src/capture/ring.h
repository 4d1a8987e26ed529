/* ring.h: one source's ring of blocks, which cycle capture -> dispatcher -> drain -> capture.
 *
 * The capture thread appends datagrams to a block, adds them to the block's packet list, and seals
 * the block when it will add no more. The dispatcher may read a packet as soon as it is published,
 * while capture goes on filling the same block. The drain thread releases a block once the engine
 * has finished with it. All indices are free-running counters. */
#pragma once

#include "base/wakeup.h"
#include "protocol/packet.h"

#include <stdalign.h>
#include <stdatomic.h>

struct block {
    uint8_t *data; /* pinned; owned by whoever made the ring */
    struct packet *packets;
    uint64_t end; /* `published` when the block was sealed */
};

struct ring {
    struct block *blocks;
    size_t n_blocks, block_bytes, max_packets;
    const struct wakeup *dispatcher;
    struct wakeup capture; /* signalled on a stop, and on a release if capture_waits */

    alignas(64) _Atomic uint64_t published; /* packets */
    _Atomic uint64_t sealed;                /* blocks */
    _Atomic int64_t published_until_ns;     /* every packet that arrived before this is published */
    atomic_bool capture_waits;

    alignas(64) _Atomic uint64_t released; /* blocks */

    /* Dispatcher thread only: the index of the block being read, and the packets consumed in total
     * and before that block. */
    alignas(64) uint64_t read_block;
    uint64_t consumed, consumed_before_block;
};

/* The published_until_ns of a source that has ended. */
#define PUBLISHED_ALL INT64_MAX

/* Returns the size of one block's packet list, which needs host memory on top of the block's
 * data. */
size_t ring_list_bytes(size_t block_bytes);
/* Allocates the packet lists. The caller then sets each block's `data`. Main thread only. */
int ring_open(struct ring *ring, size_t n_blocks, size_t block_bytes,
              const struct wakeup *dispatcher, struct error *err);
/* After all users have joined. Accepts a zeroed ring. */
void ring_close(struct ring *ring);

/* Returns the block to fill next, or NULL if the ring is full. Never blocks. Capture thread
 * only. */
struct block *ring_acquire(struct ring *ring);
/* Makes the listed packets visible and wakes the dispatcher. `packets` is the total ever listed.
 * With `seal`, also ends the current block. Capture thread only. */
void ring_publish(struct ring *ring, uint64_t packets, int64_t published_until_ns, bool seal);

/* Points `packets` at the published, unread packets of one block, and returns their number. The
 * caller consumes them by adding to `consumed`. Dispatcher thread only. */
size_t ring_peek(struct ring *ring, const struct packet **packets);
/* Frees all blocks before index `block` for reuse. Drain thread only. */
void ring_release(struct ring *ring, uint64_t block);
/* Returns the fraction of blocks that are sealed but not yet released. Any thread. */
double ring_fill(const struct ring *ring);
