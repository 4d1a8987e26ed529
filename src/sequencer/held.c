#include "sequencer/held.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static size_t size_of(const struct packet *packet)
{
    return sizeof(struct held) + (packet->bits + 7) / 8;
}

void held_init(struct held_queue *queue)
{
    TAILQ_INIT(&queue->list);
    queue->count = queue->bytes = queue->n_metadata = 0;
}

static void insert(struct held_queue *queue, struct held *held)
{
    TAILQ_INSERT_TAIL(&queue->list, held, link);
    queue->count++;
    queue->bytes += held->bytes;
    queue->n_metadata += held->packet.kind == PACKET_METADATA;
}

struct held *held_append(struct held_queue *queue, const struct packet *packet)
{
    struct held *held = memory_resize(NULL, 1, size_of(packet));
    *held =
        (struct held){.packet = *packet, .probation.cause = DROP_STRAY, .bytes = size_of(packet)};
    held->packet.payload = memcpy(held->payload, packet->payload, (packet->bits + 7) / 8);
    insert(queue, held);
    return held;
}

struct held *held_remove(struct held_queue *queue, struct held *held)
{
    TAILQ_REMOVE(&queue->list, held, link);
    queue->count--;
    queue->bytes -= held->bytes;
    queue->n_metadata -= held->packet.kind == PACKET_METADATA;
    return held;
}

void held_move(struct held_queue *from, struct held *held, struct held_queue *to)
{
    insert(to, held_remove(from, held));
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
        free(held);
    held_init(queue);
}
