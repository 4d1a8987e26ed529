#include "output/queue.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <stdlib.h>

/* Chunks and row descriptions can outweigh small rows, as when a scanner retunes all the time. */
static const size_t max_description_bytes = 16 * MIB;

static size_t description_bytes(const struct chunk *chunk)
{
    return sizeof(*chunk) + (chunk->ends_segment ? row_desc_bytes(chunk->row_desc) : 0);
}

int pinned_allocator_error(size_t bytes, const char *purpose, struct error *err)
{
    return error_set(err,
                     "asked for %s of pinned memory for %s and got none; lower "
                     "compute.block_size, compute.streams or fft.size",
                     quantity_label_bytes((double)bytes).text, purpose);
}

void queue_init(struct queue *queue, struct pinned_allocator allocator)
{
    *queue = (struct queue){.allocator = allocator};
    monitor_init(&queue->monitor);
}

static void free_buffer(const struct queue *queue, struct queue_buffer *buffer)
{
    if (buffer)
        buffer->free(buffer, &queue->allocator);
}

static void free_pinned(struct queue_buffer *buffer, const struct pinned_allocator *allocator)
{
    allocator->unpin(allocator->user, buffer->memory, buffer->bytes);
    free(buffer);
}

void queue_destroy(struct queue *queue)
{
    free_buffer(queue, queue->buffer);
    monitor_destroy(&queue->monitor);
}

size_t queue_growth(const struct queue *queue, size_t bytes)
{
    return queue->buffer && queue->buffer->bytes >= bytes ? 0 : bytes;
}

bool queue_allocate(struct queue *queue, size_t bytes)
{
    if (!queue_growth(queue, bytes))
        return true;
    uint8_t *memory = queue->allocator.pin(queue->allocator.user, bytes);
    if (!memory)
        return false;
    struct queue_buffer *buffer = memory_new(1, sizeof(*buffer));
    *buffer = (struct queue_buffer){memory, bytes, bytes, .free = free_pinned};
    queue_install(queue, buffer);
    return true;
}

void queue_install(struct queue *queue, struct queue_buffer *buffer)
{

    monitor_enter(&queue->monitor);
    struct queue_buffer *old = queue->buffer;
    bool is_idle = old && old->reserved == old->released;
    queue->buffer = buffer;
    monitor_leave(&queue->monitor);
    if (is_idle)
        free_buffer(queue, old);
}

static bool try_reserve(const struct queue *queue, size_t bytes, struct reservation *reservation)
{
    struct queue_buffer *buffer = queue->buffer;
    /* Rows are contiguous, so a tail that is too short is skipped. */
    uint64_t begin = buffer->reserved;
    if (begin % buffer->bytes + bytes > buffer->bytes && !buffer->claim)
        begin = round_up(begin, buffer->bytes);
    if (begin + bytes - buffer->released > buffer->max_in_use ||
        queue->description_bytes > max_description_bytes)
        return false;
    buffer->reserved = begin + bytes;
    *reservation =
        (struct reservation){buffer, buffer->memory + begin % buffer->bytes, buffer->reserved};
    return true;
}

bool queue_reserve(struct queue *queue, size_t bytes, int64_t timeout_ns,
                   struct reservation *reservation)
{
    monitor_enter(&queue->monitor);
    bool is_reserved = try_reserve(queue, bytes, reservation);
    if (!is_reserved && timeout_ns) {
        monitor_wait_for(&queue->monitor, timeout_ns);
        is_reserved = try_reserve(queue, bytes, reservation);
    }
    monitor_leave(&queue->monitor);
    if (is_reserved && reservation->buffer->claim)
        reservation->buffer->claim(reservation->buffer, reservation->end - bytes, bytes);
    return is_reserved;
}

double queue_fill(struct queue *queue)
{
    monitor_enter(&queue->monitor);
    const struct queue_buffer *buffer = queue->buffer;
    double fill =
        buffer ? (double)(buffer->reserved - buffer->released) / (double)buffer->max_in_use : 0;
    fill = fmax(fill, fmin(1, (double)queue->description_bytes / (double)max_description_bytes));
    monitor_leave(&queue->monitor);
    return fill;
}

void queue_push(struct queue *queue, const struct chunk *chunk)
{
    struct chunk *copy = memory_new(1, sizeof(*copy));
    *copy = *chunk;
    copy->next = NULL;
    monitor_enter(&queue->monitor);
    *(queue->first ? &queue->last->next : &queue->first) = copy;
    queue->last = copy;
    queue->description_bytes += description_bytes(copy);
    monitor_leave_changed(&queue->monitor);
}

void queue_close(struct queue *queue)
{
    monitor_enter(&queue->monitor);
    queue->is_closed = true;
    monitor_leave_changed(&queue->monitor);
}

struct chunk *queue_pop(struct queue *queue, int64_t timeout_ns, bool *is_done)
{
    monitor_enter(&queue->monitor);
    if (!queue->first && !queue->is_closed)
        monitor_wait_for(&queue->monitor, timeout_ns);
    struct chunk *chunk = queue->first;
    if (chunk) {
        queue->first = chunk->next;
        queue->description_bytes -= description_bytes(chunk);
    }
    *is_done = !chunk && queue->is_closed;
    monitor_leave(&queue->monitor);
    return chunk;
}

void queue_release(struct queue *queue, struct chunk *chunk)
{
    struct queue_buffer *buffer = chunk->reservation.buffer;
    if (buffer) {
        monitor_enter(&queue->monitor);
        buffer->released = chunk->reservation.end;
        bool is_retired = buffer != queue->buffer && buffer->reserved == buffer->released;
        monitor_leave_changed(&queue->monitor);
        if (is_retired)
            free_buffer(queue, buffer);
    }
    row_desc_unref(chunk->row_desc);
    free(chunk);
}
