#include "base/thread.h"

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
    struct timespec until = clock_timespec(clock_utc_ns() + timeout_ns);
    if (thread->running && pthread_timedjoin_np(thread->handle, NULL, &until) == 0)
        thread->running = false;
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
