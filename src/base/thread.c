#include "base/thread.h"

#include "base/bounds.h"
#include "base/clock.h"

#include <sched.h>
#include <string.h>

int thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *argument,
                 struct error *err)
{
    int rc = pthread_create(&thread->handle, NULL, run, argument);
    if (rc)
        return error_set(err, "cannot start the %s thread: %s", name, strerror(rc));
    pthread_setname_np(thread->handle, name);
    thread->running = true;
    return 0;
}

void thread_join(struct thread *thread)
{
    if (thread->running)
        pthread_join(thread->handle, NULL);
    thread->running = false;
}

bool thread_join_within(struct thread *thread, int64_t timeout_ns)
{
    /* It polls, because pthread_timedjoin_np goes by a clock that may be stepped, and
     * ThreadSanitizer does not know pthread_clockjoin_np. */
    int64_t end_ns = clock_monotonic_ns() + timeout_ns, left_ns = timeout_ns;
    for (; thread->running && left_ns >= 0; left_ns = end_ns - clock_monotonic_ns() - 1) {
        thread->running = pthread_tryjoin_np(thread->handle, NULL) != 0;
        if (thread->running)
            clock_sleep_until(clock_monotonic_ns() + MIN(left_ns, NS_PER_MS / 2));
    }
    return !thread->running;
}

double thread_cpu_time_s(const struct thread *thread)
{
    clockid_t clock;
    struct timespec used = {0};
    if (thread->running && pthread_getcpuclockid(thread->handle, &clock) == 0)
        clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

void monitor_init(struct monitor *monitor)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&monitor->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&monitor->mutex, NULL);
}

void monitor_destroy(struct monitor *monitor)
{
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->mutex);
}

void monitor_enter(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
}

bool monitor_try_enter(struct monitor *monitor)
{
    return pthread_mutex_trylock(&monitor->mutex) == 0;
}

void monitor_leave(struct monitor *monitor)
{
    pthread_mutex_unlock(&monitor->mutex);
}

void monitor_leave_changed(struct monitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
    pthread_mutex_unlock(&monitor->mutex);
}

void monitor_wait(struct monitor *monitor)
{
    pthread_cond_wait(&monitor->changed, &monitor->mutex);
}

void monitor_wait_for(struct monitor *monitor, int64_t timeout_ns)
{
    struct timespec until = clock_timespec(clock_monotonic_ns() + timeout_ns);
    pthread_cond_timedwait(&monitor->changed, &monitor->mutex, &until);
}

unsigned thread_processors(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof(set), &set) == 0 ? (unsigned)CPU_COUNT(&set) : 1;
}
