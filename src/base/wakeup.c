#include "base/wakeup.h"

#include "base/bounds.h"
#include "base/clock.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

int wakeup_open(struct wakeup *wakeup, struct error *err)
{
    wakeup->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return wakeup->fd < 0 ? error_set(err, "cannot create an eventfd: %m") : 0;
}

void wakeup_close(struct wakeup *wakeup)
{
    if (wakeup->fd > 0)
        close(wakeup->fd);
    wakeup->fd = 0;
}

void wakeup_signal(const struct wakeup *wakeup)
{
    eventfd_write(wakeup->fd, 1);
}

bool wakeup_wait_for_input(const struct wakeup *wakeup, int fd, int64_t timeout_ns)
{
    struct pollfd fds[] = {{.fd = wakeup->fd, .events = POLLIN}, {.fd = fd, .events = POLLIN}};
    struct timespec timeout = clock_timespec(MAX(timeout_ns, 0));
    if (ppoll(fds, COUNT_OF(fds), &timeout, NULL) <= 0)
        return false;
    if (fds[0].revents) {
        eventfd_t count;
        eventfd_read(wakeup->fd, &count);
    }
    return fds[1].revents != 0;
}

void wakeup_wait(const struct wakeup *wakeup, int64_t timeout_ns)
{
    wakeup_wait_for_input(wakeup, -1, timeout_ns);
}
