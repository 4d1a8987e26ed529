/* ring.h: one source's blocks, cycling capture -> dispatcher -> drain -> capture.
 *
 * Capture appends datagrams to a block and lists them as packets. The dispatcher may read a
 * packet as soon as it is published, while capture goes on filling the same block. The drain
 * returns a block once the engine has finished with it. All indices run freely. */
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
    struct wakeup capture; /* rung on a release if capture waits for one, and to stop it */

    alignas(64) _Atomic uint64_t published; /* packets */
    _Atomic uint64_t sealed;                /* blocks */
    _Atomic int64_t published_until_ns;     /* all that arrived before this time is published */
    atomic_bool capture_waits;

    alignas(64) _Atomic uint64_t released; /* blocks */

    /* The dispatcher's own. */
    alignas(64) uint64_t reading; /* block */
    uint64_t taken, taken_before_block;
};

/* The horizon of a source that has ended. */
#define PUBLISHED_ALL INT64_MAX

/* Host memory that a block needs beside its data. */
size_t ring_list_bytes(size_t block_bytes);
/* Main thread. The caller then fills in each block's data. */
int ring_open(struct ring *ring, size_t n_blocks, size_t block_bytes,
              const struct wakeup *dispatcher, struct error *err);
/* After all users have joined. Accepts a zeroed ring. */
void ring_close(struct ring *ring);

/* Capture; never blocks. The block to fill next, or NULL if the ring is full. */
struct block *ring_acquire(struct ring *ring);
/* Capture. `packets` counts all that were ever listed. */
void ring_publish(struct ring *ring, uint64_t packets, int64_t published_until_ns, bool seal);

/* Dispatcher. The unread packets of one block. It passes them by adding to `taken`. */
size_t ring_peek(struct ring *ring, const struct packet **packets);
/* Drain. Returns all blocks before `block`. */
void ring_release(struct ring *ring, uint64_t block);
/* Any thread. Share of the blocks that wait for the engine. */
double ring_fill(const struct ring *ring);
