#include "placement/held.h"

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
    queue->count = queue->bytes = queue->notes = 0;
}

static void insert(struct held_queue *queue, struct held *held)
{
    TAILQ_INSERT_TAIL(&queue->list, held, link);
    queue->count++;
    queue->bytes += held->bytes;
    queue->notes += held->packet.kind == PACKET_NOTE;
}

struct held *held_append(struct held_queue *queue, const struct packet *packet)
{
    struct held *held = memory_resize(NULL, 1, size_of(packet));
    *held = (struct held){.packet = *packet, .doubt.cause = DROP_STRAY, .bytes = size_of(packet)};
    held->packet.payload = memcpy(held->payload, packet->payload, (packet->bits + 7) / 8);
    insert(queue, held);
    return held;
}

struct held *held_remove(struct held_queue *queue, struct held *held)
{
    TAILQ_REMOVE(&queue->list, held, link);
    queue->count--;
    queue->bytes -= held->bytes;
    queue->notes -= held->packet.kind == PACKET_NOTE;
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
    to->notes += from->notes;
    from->count = from->bytes = from->notes = 0;
}

void held_clear(struct held_queue *queue)
{
    HELD_FOREACH (held, queue)
        free(held);
    held_init(queue);
}
