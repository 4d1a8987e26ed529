#include "sequencer/held.h"

#include "base/bounds.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

void held_pool_clear(struct held_pool *pool)
{
    while (pool->count)
        free(pool->spares[--pool->count]);
}

void held_release(struct held_pool *pool, struct held *held)
{
    if (held && pool->count < COUNT_OF(pool->spares))
        pool->spares[pool->count++] = held;
    else
        free(held);
}

void held_init(struct held_queue *queue, struct held_pool *pool)
{
    *queue = (struct held_queue){.pool = pool};
    TAILQ_INIT(&queue->list);
}

static void insert(struct held_queue *queue, struct held *held)
{
    TAILQ_INSERT_TAIL(&queue->list, held, link);
    queue->count++;
    queue->bytes += held->bytes;
    queue->n_metadata += !packet_is_counted(&held->packet);
}

struct held *held_append(struct held_queue *queue, const struct packet *packet)
{
    size_t header_bytes = packet->keeps_header ? packet->header_bytes : 0;
    size_t bytes = sizeof(struct held) + header_bytes + (packet->bits + 7) / 8;
    struct held *held = queue->pool->count ? queue->pool->spares[--queue->pool->count] : NULL;
    if (!held || held->bytes != bytes)
        held = memory_resize(held, 1, bytes);
    *held = (struct held){.packet = *packet, .bytes = bytes};
    memcpy(held->payload, packet->payload - header_bytes, bytes - sizeof(*held));
    held->packet.payload = held->payload + header_bytes;
    insert(queue, held);
    return held;
}

struct held *held_remove(struct held_queue *queue, struct held *held)
{
    TAILQ_REMOVE(&queue->list, held, link);
    queue->count--;
    queue->bytes -= held->bytes;
    queue->n_metadata -= !packet_is_counted(&held->packet);
    return held;
}

void held_delete(struct held_queue *queue, struct held *held)
{
    held_release(queue->pool, held_remove(queue, held));
}

void held_move(struct held_queue *from, struct held *held, struct held_queue *to)
{
    insert(to, held_remove(from, held));
}

void held_move_back(struct held_queue *queue, struct held *held)
{
    struct held *previous = held_previous(held);
    TAILQ_REMOVE(&queue->list, held, link);
    TAILQ_INSERT_BEFORE(previous, held, link);
}

void held_move_all_before(struct held_queue *from, struct held_queue *to)
{
    TAILQ_CONCAT(&from->list, &to->list, link);
    TAILQ_CONCAT(&to->list, &from->list, link);
    to->count += from->count;
    to->bytes += from->bytes;
    to->n_metadata += from->n_metadata;
    from->count = from->bytes = from->n_metadata = 0;
}

void held_clear(struct held_queue *queue)
{
    HELD_FOREACH (held, queue)
        held_delete(queue, held);
}
