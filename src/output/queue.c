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

static void free_pinned(struct queue_buffer *buffer)
{
    buffer->allocator.unpin(buffer->allocator.user, buffer->memory, buffer->bytes);
    free(buffer);
}

struct queue_buffer *queue_buffer_create(const struct pinned_allocator *allocator, size_t bytes)
{
    uint8_t *memory = allocator->pin(allocator->user, bytes);
    if (!memory)
        return NULL;
    struct queue_buffer *buffer = memory_new(1, sizeof(*buffer));
    *buffer = (struct queue_buffer){memory, bytes, bytes, *allocator, 1, .free = free_pinned};
    return buffer;
}

static struct queue_buffer *queue_buffer_ref(struct queue_buffer *buffer)
{
    if (buffer)
        atomic_fetch_add(&buffer->references, 1);
    return buffer;
}

void queue_buffer_unref(struct queue_buffer *buffer)
{
    if (!buffer || atomic_fetch_sub(&buffer->references, 1) > 1)
        return;
    row_desc_unref(buffer->row_desc);
    buffer->free(buffer);
}

void queue_init(struct queue *queue)
{
    *queue = (struct queue){0};
    monitor_init(&queue->monitor);
}

void queue_destroy(struct queue *queue)
{
    queue_buffer_unref(queue->buffer);
    monitor_destroy(&queue->monitor);
}

struct queue_buffer *queue_current_buffer(struct queue *queue)
{
    monitor_enter(&queue->monitor);
    struct queue_buffer *buffer = queue_buffer_ref(queue->buffer);
    monitor_leave(&queue->monitor);
    return buffer;
}

void queue_install(struct queue *queue, struct queue_buffer *buffer)
{
    monitor_enter(&queue->monitor);
    struct queue_buffer *old = queue->buffer;
    queue->buffer = queue_buffer_ref(buffer);
    monitor_leave(&queue->monitor);
    queue_buffer_unref(old);
}

/* The caller holds the monitor. */
static double fill_of(const struct queue *queue)
{
    const struct queue_buffer *buffer = queue->buffer;
    double fill =
        buffer ? (double)(buffer->reserved - buffer->released) / (double)buffer->max_in_use : 0;
    return fmax(fill, fmin(1, (double)queue->description_bytes / (double)max_description_bytes));
}

static bool try_reserve(struct queue *queue, size_t bytes, struct reservation *reservation)
{
    struct queue_buffer *buffer = queue->buffer;
    /* Rows are contiguous, so a tail that is too short is skipped. */
    uint64_t begin = buffer->reserved;
    if (begin % buffer->bytes + bytes > buffer->bytes && !buffer->claim)
        begin = round_up(begin, buffer->bytes);
    if (begin + bytes - buffer->released > buffer->max_in_use ||
        queue->description_bytes > max_description_bytes ||
        (queue->is_dropping && fill_of(queue) > 0.5))
        return false;
    queue->is_dropping = false;
    buffer->reserved = begin + bytes;
    *reservation = (struct reservation){queue_buffer_ref(buffer),
                                        buffer->memory + begin % buffer->bytes, buffer->reserved};
    return true;
}

bool queue_reserve(struct queue *queue, const struct row_desc *row_desc, size_t n_rows,
                   int64_t timeout_ns, struct reservation *reservation)
{
    size_t bytes = row_chunk_bytes(&row_desc->layout, n_rows);
    monitor_enter(&queue->monitor);
    bool is_reserved = try_reserve(queue, bytes, reservation);
    if (!is_reserved && timeout_ns) {
        monitor_wait_for(&queue->monitor, timeout_ns);
        is_reserved = try_reserve(queue, bytes, reservation);
    }
    monitor_leave(&queue->monitor);
    if (is_reserved && !reservation->buffer->row_desc)
        reservation->buffer->row_desc = row_desc_ref(row_desc);
    if (is_reserved && reservation->buffer->claim)
        reservation->buffer->claim(reservation->buffer, reservation->end - bytes, bytes);
    return is_reserved;
}

bool queue_begin_dropping(struct queue *queue)
{
    bool was_dropping = queue->is_dropping;
    queue->is_dropping = true;
    return !was_dropping;
}

double queue_fill(struct queue *queue)
{
    monitor_enter(&queue->monitor);
    double fill = fill_of(queue);
    monitor_leave(&queue->monitor);
    return fill;
}

void queue_push(struct queue *queue, struct chunk *chunk)
{
    struct chunk *copy = memory_new(1, sizeof(*copy));
    *copy = *chunk;
    *chunk = (struct chunk){0};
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

void queue_forget(struct chunk *chunk)
{
    queue_buffer_unref(chunk->reservation.buffer);
    row_desc_unref(chunk->row_desc);
    *chunk = (struct chunk){0};
}

void queue_release(struct queue *queue, struct chunk *chunk)
{
    monitor_enter(&queue->monitor);
    if (chunk->reservation.buffer)
        chunk->reservation.buffer->released = chunk->reservation.end;
    monitor_leave_changed(&queue->monitor);
    queue_forget(chunk);
    free(chunk);
}
