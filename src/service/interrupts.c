#include "service/interrupts.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_bool is_routed, reload_asked;
static _Atomic(const struct wakeup *) target;
static _Atomic int64_t first_stop_ns;

static void wake_main_thread(void)
{
    int saved = errno;
    const struct wakeup *wakeup = atomic_load(&target);
    if (wakeup)
        wakeup_signal(wakeup);
    errno = saved;
}

static void on_reload(int number)
{
    atomic_store(&reload_asked, true);
    wake_main_thread();
}

static void on_stop(int number)
{
    if (!atomic_load(&is_routed))
        _exit(0);
    /* timeout(1) and some shells send one signal twice, to the process and to its group. So a
     * repeat within 1 s does not count as a second stop. */
    int64_t first_ns = 0, now_ns = clock_monotonic_ns();
    if (!atomic_compare_exchange_strong(&first_stop_ns, &first_ns, now_ns) &&
        now_ns - first_ns > NS_PER_S)
        _exit(1);
    wake_main_thread();
}

void interrupts_install(bool with_reload)
{
    struct sigaction stop = {.sa_handler = on_stop, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    if (with_reload)
        sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_reload, .sa_flags = SA_RESTART},
                  NULL);
    /* Ignoring these makes the write fail with EPIPE or EFBIG, which is reported like any other
     * write error. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

void interrupts_set_wakeup(const struct wakeup *wakeup)
{
    atomic_store(&target, wakeup);
    atomic_store(&is_routed, true);
}

bool interrupts_stop_requested(void)
{
    return atomic_load(&first_stop_ns) != 0;
}

bool interrupts_take_reload(void)
{
    return atomic_exchange(&reload_asked, false);
}
