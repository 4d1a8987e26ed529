#include "capture/ring.h"

#include "base/memory.h"

#include <stdlib.h>

/* A block's packet list has one entry per SMALL_PACKET_BYTES of data. Smaller packets fill the list
 * first, but then the ring already holds more of them than a host receives in a second. The part
 * of the list that packets of USUAL_PACKET_BYTES do not reach takes memory only once it is used. */
enum {
    SMALL_PACKET_BYTES = 256,
    USUAL_PACKET_BYTES = 1024,
    SPARE_PACKETS = 64
};

size_t ring_list_bytes(size_t block_bytes)
{
    return (block_bytes / SMALL_PACKET_BYTES + SPARE_PACKETS) * sizeof(struct packet);
}

int ring_open(struct ring *ring, size_t n_blocks, size_t block_bytes,
              const struct wakeup *dispatcher, struct error *err)
{
    ring->n_blocks = n_blocks;
    ring->block_bytes = block_bytes;
    ring->max_packets = ring_list_bytes(block_bytes) / sizeof(struct packet);
    ring->dispatcher = dispatcher;
    atomic_init(&ring->published_until_ns, INT64_MIN);

    ring->blocks = memory_new(n_blocks, sizeof(*ring->blocks));
    for (struct block *block = ring->blocks; block < ring->blocks + n_blocks; block++) {
        if (!(block->packets = calloc(ring->max_packets, sizeof(struct packet))))
            return error_set(err, "no memory for the ring's packet lists; lower compute.ring_size");
        memory_touch(block->packets, block_bytes / USUAL_PACKET_BYTES * sizeof(struct packet));
    }
    return wakeup_open(&ring->capture, err);
}

void ring_close(struct ring *ring)
{
    for (size_t i = 0; ring->blocks && i < ring->n_blocks; i++)
        free(ring->blocks[i].packets);
    free(ring->blocks);
    wakeup_close(&ring->capture);
}

struct block *ring_acquire(struct ring *ring)
{
    uint64_t next = atomic_load(&ring->sealed);
    if (next - atomic_load(&ring->released) == ring->n_blocks)
        return NULL;
    return &ring->blocks[next % ring->n_blocks];
}

void ring_publish(struct ring *ring, uint64_t packets, int64_t published_until_ns, bool seal)
{
    atomic_store(&ring->published, packets);
    if (seal) {
        ring->blocks[atomic_load(&ring->sealed) % ring->n_blocks].end = packets;
        atomic_fetch_add(&ring->sealed, 1);
    }
    atomic_store(&ring->published_until_ns, published_until_ns);
    wakeup_signal(ring->dispatcher);
}

size_t ring_peek(struct ring *ring, const struct packet **packets)
{
    for (;;) {
        /* Load `published` before `sealed`. Then, if the count includes packets of the next block,
         * this block is sure to be seen as sealed, and its own `end` is used instead. */
        uint64_t end = atomic_load(&ring->published);
        bool sealed = ring->read_block < atomic_load(&ring->sealed);
        const struct block *block = &ring->blocks[ring->read_block % ring->n_blocks];
        if (sealed)
            end = block->end;
        if (end > ring->consumed || !sealed) {
            *packets = block->packets + (ring->consumed - ring->consumed_before_block);
            return end - ring->consumed;
        }
        ring->read_block++;
        ring->consumed_before_block = ring->consumed;
    }
}

void ring_release(struct ring *ring, uint64_t block)
{
    if (atomic_exchange(&ring->released, block) != block && atomic_load(&ring->capture_waits))
        wakeup_signal(&ring->capture);
}

double ring_fill(const struct ring *ring)
{
    uint64_t released = atomic_load(&ring->released);
    return (double)(atomic_load(&ring->sealed) - released) / (double)ring->n_blocks;
}
