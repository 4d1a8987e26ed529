#include "service/notify.h"

#include "base/bounds.h"
#include "base/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

enum {
    EXTENSION_S = 30,
    /* A start that takes longer than this many extensions has hung, and is left to time out. */
    EXTENSIONS = 120,
};

static void *extend_timeout(void *argument)
{
    struct startup *startup = argument;
    monitor_enter(&startup->monitor);
    for (int i = 0; i < EXTENSIONS && !startup->is_done; i++) {
        monitor_wait_for(&startup->monitor, 5 * NS_PER_S);
        if (!startup->is_done)
            sd_notifyf(0, "EXTEND_TIMEOUT_USEC=%d", EXTENSION_S * 1000000);
    }
    monitor_leave(&startup->monitor);
    return NULL;
}

void notify_begin_startup(struct startup *startup)
{
    struct error unused;
    *startup = (struct startup){0};
    monitor_init(&startup->monitor);
    if (sd_notifyf(0, "STATUS=planning FFTs and pinning memory\nEXTEND_TIMEOUT_USEC=%d",
                   EXTENSION_S * 1000000) > 0)
        thread_start(&startup->thread, "startup", extend_timeout, startup, &unused);
}

void notify_end_startup(struct startup *startup)
{
    monitor_enter(&startup->monitor);
    startup->is_done = true;
    monitor_leave_changed(&startup->monitor);
    thread_join(&startup->thread);
    monitor_destroy(&startup->monitor);
}

void notify_ready(void)
{
    sd_notify(0, "READY=1");
}

void notify_reloading(void)
{
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_monotonic_ns() / 1000);
}

void notify_stopping(void)
{
    sd_notify(0, "STOPPING=1\nSTATUS=writing the last rows");
}

void notify_status(char *text)
{
    text_sanitize(text);
    sd_notifyf(0, "STATUS=%s", text);
}

void notify_watchdog(void)
{
    if (sd_watchdog_enabled(0, NULL) > 0)
        sd_notify(0, "WATCHDOG=1");
}

int64_t notify_watchdog_period_ns(int64_t max_ns)
{
    uint64_t timeout_us;
    if (sd_watchdog_enabled(0, &timeout_us) <= 0)
        return max_ns;
    return (int64_t)MIN(MAX(timeout_us / 4, 1000), (uint64_t)max_ns / 1000) * 1000;
}
