#include "capture/read_pool.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Waking a thread takes about this long, so a shorter wait is better spent awake. */
static const int64_t spin_ns = 60000;

/* Parts are numbered on from one task to the next, so that a late thread cannot mistake them. */
struct read_pool {
    struct read_task task;
    uint64_t first; /* the number of the task's part 0 */
    _Atomic uint64_t offered, taken;
    _Atomic uint64_t done[MAX_READ_PARTS]; /* one more than the number of the part */
    atomic_bool is_awaited;

    struct monitor work, results;
    bool is_closing; /* guarded by `work` */
    struct thread threads[MAX_THREADS];
};

/* Returns false if no part was left. */
static bool read_next_part(struct read_pool *pool)
{
    uint64_t number = atomic_load(&pool->taken);
    do
        if (number >= atomic_load(&pool->offered))
            return false;
    while (!atomic_compare_exchange_weak(&pool->taken, &number, number + 1));
    pool->task.read_part(pool->task.user, (unsigned)(number - pool->first));
    atomic_store(&pool->done[number % MAX_READ_PARTS], number + 1);
    if (atomic_load(&pool->is_awaited)) {
        monitor_enter(&pool->results);
        monitor_leave_changed(&pool->results);
    }
    return true;
}

/* Returns false once the pool closes. */
static bool sleep_until_offered(struct read_pool *pool)
{
    monitor_enter(&pool->work);
    if (!pool->is_closing && atomic_load(&pool->taken) == atomic_load(&pool->offered))
        monitor_wait(&pool->work);
    bool is_open = !pool->is_closing;
    monitor_leave(&pool->work);
    return is_open;
}

static void *run_reader(void *argument)
{
    struct read_pool *pool = argument;
    while (sleep_until_offered(pool)) {
        for (int64_t last_ns = clock_monotonic_ns(); clock_monotonic_ns() - last_ns < spin_ns;) {
            if (read_next_part(pool))
                last_ns = clock_monotonic_ns();
            else
                sched_yield();
        }
    }
    return NULL;
}

int read_pool_open(struct read_pool **out, unsigned n_threads, struct error *err)
{
    struct read_pool *pool = *out = memory_new(1, sizeof(*pool));
    monitor_init(&pool->work);
    monitor_init(&pool->results);
    for (unsigned i = 1; i < n_threads; i++)
        if (thread_start(&pool->threads[i], "reader", run_reader, pool, err) < 0)
            return -1;
    return 0;
}

void read_pool_close(struct read_pool *pool)
{
    if (!pool)
        return;
    monitor_enter(&pool->work);
    pool->is_closing = true;
    monitor_leave_changed(&pool->work);
    for (size_t i = 0; i < COUNT_OF(pool->threads); i++)
        thread_join(&pool->threads[i]);
    monitor_destroy(&pool->work);
    monitor_destroy(&pool->results);
    free(pool);
}

void read_pool_begin(struct read_pool *pool, struct read_task task, bool wants_help)
{
    pool->task = task;
    pool->first = atomic_load(&pool->offered);
    atomic_store(&pool->offered, pool->first + task.n_parts);
    if (wants_help && task.n_parts > 1) {
        monitor_enter(&pool->work);
        monitor_leave_changed(&pool->work);
    }
}

void read_pool_await(struct read_pool *pool, unsigned part)
{
    uint64_t number = pool->first + part;
    const _Atomic uint64_t *done = &pool->done[number % MAX_READ_PARTS];
    while (atomic_load(done) <= number && read_next_part(pool))
        continue;
    if (atomic_load(done) > number)
        return;
    for (int64_t begun_ns = clock_monotonic_ns();
         atomic_load(done) <= number && clock_monotonic_ns() - begun_ns < 4 * spin_ns;)
        sched_yield();
    monitor_enter(&pool->results);
    atomic_store(&pool->is_awaited, true);
    while (atomic_load(done) <= number)
        monitor_wait(&pool->results);
    atomic_store(&pool->is_awaited, false);
    monitor_leave(&pool->results);
}
