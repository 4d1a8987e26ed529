/* notify.h: notifications to systemd. Without NOTIFY_SOCKET these functions do nothing. */
#pragma once

#include "base/thread.h"

/* A thread that extends systemd's start-up timeout while the main thread plans FFTs and pins
 * memory. */
struct startup {
    struct monitor monitor;
    bool is_done;
    struct thread thread;
};

void notify_begin_startup(struct startup *startup);
void notify_end_startup(struct startup *startup);

void notify_ready(void);
void notify_reloading(void);
void notify_stopping(void);
/* Sends a one-line status. Control characters in `text` are replaced in place. */
void notify_status(char *text);
void notify_watchdog(void);
/* Returns how often to call notify_watchdog: a quarter of systemd's timeout, but at most
 * `max_ns`. */
int64_t notify_watchdog_period_ns(int64_t max_ns);
