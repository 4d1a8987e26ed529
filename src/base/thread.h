/* thread.h: named threads, and waits on the monotonic clock. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdint.h>

struct thread {
    pthread_t handle;
    bool running;
};

int thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *argument,
                 struct error *err);
/* Does nothing for a thread that never started. */
void thread_join(struct thread *thread);
/* Returns false, leaving the thread running, if it has not ended in time. */
bool thread_join_within(struct thread *thread, int64_t timeout_ns);

/* Returns the CPU time that a running thread has used, or 0 if it is not running. */
double thread_cpu_time_s(const struct thread *thread);

/* A mutex and its condition variable. */
struct monitor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
};

void monitor_init(struct monitor *monitor);
void monitor_destroy(struct monitor *monitor);
void monitor_enter(struct monitor *monitor);
/* Returns false at once if another thread is inside. */
bool monitor_try_enter(struct monitor *monitor);
void monitor_leave(struct monitor *monitor);
/* Wakes all waiters and unlocks the mutex. */
void monitor_leave_changed(struct monitor *monitor);
void monitor_wait(struct monitor *monitor);
void monitor_wait_for(struct monitor *monitor, int64_t timeout_ns);

/* Returns the number of CPUs that the calling thread may run on. */
unsigned thread_processors(void);
