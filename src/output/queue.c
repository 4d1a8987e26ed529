#include "output/queue.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <stdlib.h>

int pinner_refuse(size_t bytes, const char *purpose, struct error *err)
{
    return error_set(err,
                     "asked for %s of pinned memory for %s and got none; lower "
                     "compute.block_size, compute.streams or fft.size",
                     quantity_label_bytes((double)bytes).text, purpose);
}

void queue_init(struct queue *queue, struct pinner pinner)
{
    *queue = (struct queue){.pinner = pinner};
    monitor_init(&queue->monitor);
}

static void free_store(const struct queue *queue, struct store *store)
{
    if (store)
        store->free(store, &queue->pinner);
}

static void free_pinned(struct store *store, const struct pinner *pinner)
{
    pinner->unpin(pinner->user, store->memory, store->bytes);
    free(store);
}

void queue_destroy(struct queue *queue)
{
    free_store(queue, queue->store);
    monitor_destroy(&queue->monitor);
}

size_t queue_growth(const struct queue *queue, size_t bytes)
{
    return queue->store && queue->store->bytes >= bytes ? 0 : bytes;
}

bool queue_provide(struct queue *queue, size_t bytes)
{
    if (!queue_growth(queue, bytes))
        return true;
    uint8_t *memory = queue->pinner.pin(queue->pinner.user, bytes);
    if (!memory)
        return false;
    struct store *store = memory_new(1, sizeof(*store));
    *store = (struct store){memory, bytes, bytes, .free = free_pinned};
    queue_install(queue, store);
    return true;
}

void queue_install(struct queue *queue, struct store *store)
{

    monitor_enter(&queue->monitor);
    struct store *old = queue->store;
    bool is_idle = old && old->reserved == old->released;
    queue->store = store;
    monitor_leave(&queue->monitor);
    if (is_idle)
        free_store(queue, old);
}

static bool take_room(struct store *store, size_t bytes, struct room *room)
{
    /* Rows are contiguous, so a tail that is too short is skipped. */
    uint64_t begin = store->reserved;
    if (begin % store->bytes + bytes > store->bytes && !store->claim)
        begin = round_up(begin, store->bytes);
    if (begin + bytes - store->released > store->most_in_use)
        return false;
    store->reserved = begin + bytes;
    *room = (struct room){store, store->memory + begin % store->bytes, store->reserved};
    return true;
}

bool queue_reserve(struct queue *queue, size_t bytes, int64_t patience_ns, struct room *room)
{
    monitor_enter(&queue->monitor);
    bool has_room = take_room(queue->store, bytes, room);
    if (!has_room && patience_ns) {
        monitor_wait_for(&queue->monitor, patience_ns);
        has_room = take_room(queue->store, bytes, room);
    }
    monitor_leave(&queue->monitor);
    if (has_room && room->store->claim)
        room->store->claim(room->store, room->end - bytes, bytes);
    return has_room;
}

double queue_fill(struct queue *queue)
{
    monitor_enter(&queue->monitor);
    const struct store *store = queue->store;
    double fill =
        store ? (double)(store->reserved - store->released) / (double)store->most_in_use : 0;
    monitor_leave(&queue->monitor);
    return fill;
}

void queue_push(struct queue *queue, const struct parcel *parcel)
{
    struct parcel *copy = memory_new(1, sizeof(*copy));
    *copy = *parcel;
    copy->next = NULL;
    monitor_enter(&queue->monitor);
    *(queue->first ? &queue->last->next : &queue->first) = copy;
    queue->last = copy;
    monitor_leave_changed(&queue->monitor);
}

void queue_close(struct queue *queue)
{
    monitor_enter(&queue->monitor);
    queue->is_closed = true;
    monitor_leave_changed(&queue->monitor);
}

struct parcel *queue_pop(struct queue *queue, int64_t timeout_ns, bool *is_over)
{
    monitor_enter(&queue->monitor);
    if (!queue->first && !queue->is_closed)
        monitor_wait_for(&queue->monitor, timeout_ns);
    struct parcel *parcel = queue->first;
    if (parcel)
        queue->first = parcel->next;
    *is_over = !parcel && queue->is_closed;
    monitor_leave(&queue->monitor);
    return parcel;
}

void queue_release(struct queue *queue, struct parcel *parcel)
{
    struct store *store = parcel->room.store;
    if (store) {
        monitor_enter(&queue->monitor);
        store->released = parcel->room.end;
        bool is_spent = store != queue->store && store->reserved == store->released;
        monitor_leave_changed(&queue->monitor);
        if (is_spent)
            free_store(queue, store);
    }
    series_unref(parcel->series);
    free(parcel);
}
