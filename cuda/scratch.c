#include "scratch.h"

#include "base/memory.h"
#include "device.h"
#include "status.h"

#include <stdlib.h>

/* Rounds up by as much as an eighth, so that similar needs share one allocation. */
size_t scratch_pool_bytes(const struct scratch_pool *pool, size_t stream_bytes)
{
    return pool->n_streams * round_up(stream_bytes, MAX(next_power_of_two(stream_bytes) / 16, 512));
}

int scratch_acquire(struct scratch_pool *pool, size_t stream_bytes, struct scratch **out,
                    struct error *err)
{
    monitor_enter(&pool->monitor);
    struct scratch *scratch = pool->first;
    while (scratch && scratch->stream_bytes < stream_bytes)
        scratch = scratch->next;
    if (scratch)
        scratch->references++;
    monitor_leave(&pool->monitor);
    if ((*out = scratch))
        return 0;

    size_t bytes = scratch_pool_bytes(pool, stream_bytes);
    uint8_t *memory;
    if (device_allocate(&memory, bytes, err) < 0)
        return -1;
    *out = memory_new(1, sizeof(**out));
    monitor_enter(&pool->monitor);
    struct scratch **link = &pool->first;
    while (*link)
        link = &(*link)->next;
    **out = (struct scratch){NULL, memory, bytes / pool->n_streams, 1};
    *link = *out;
    monitor_leave(&pool->monitor);
    return 0;
}

void scratch_release(struct scratch_pool *pool, struct scratch *scratch)
{
    monitor_enter(&pool->monitor);
    bool is_unused = scratch && --scratch->references == 0;
    struct scratch **link = &pool->first;
    while (is_unused && *link != scratch)
        link = &(*link)->next;
    if (is_unused)
        *link = scratch->next;
    monitor_leave(&pool->monitor);
    if (is_unused) {
        cudaFree(scratch->memory);
        free(scratch);
    }
}
