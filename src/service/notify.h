/* notify.h: what systemd is told. Without NOTIFY_SOCKET it all does nothing. */
#pragma once

#include "base/thread.h"

/* Extends the start-up timeout while the main thread plans and pins. */
struct startup {
    struct monitor monitor;
    bool is_over;
    struct thread thread;
};

void notify_begin_startup(struct startup *startup);
void notify_end_startup(struct startup *startup);

void notify_ready(void);
void notify_reloading(void);
void notify_stopping(void);
/* One line; control characters in it are replaced. */
void notify_status(char *text);
void notify_watchdog(void);
/* How often to feed the watchdog, or `max_ns` if that is often enough. */
int64_t notify_watchdog_period_ns(int64_t max_ns);
