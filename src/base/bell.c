#include "base/bell.h"

#include "base/bounds.h"
#include "base/clock.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

int bell_open(struct bell *bell, struct error *err)
{
    bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return bell->fd < 0 ? error_set(err, "cannot create an eventfd: %m") : 0;
}

void bell_close(struct bell *bell)
{
    if (bell->fd > 0)
        close(bell->fd);
    bell->fd = 0;
}

void bell_ring(const struct bell *bell)
{
    eventfd_write(bell->fd, 1);
}

bool bell_wait_for_input(const struct bell *bell, int fd, int64_t timeout_ns)
{
    struct pollfd fds[] = {{.fd = bell->fd, .events = POLLIN}, {.fd = fd, .events = POLLIN}};
    struct timespec timeout = clock_timespec(MAX(timeout_ns, 0));
    if (ppoll(fds, COUNT_OF(fds), &timeout, NULL) <= 0)
        return false;
    if (fds[0].revents) {
        eventfd_t rings;
        eventfd_read(bell->fd, &rings);
    }
    return fds[1].revents != 0;
}

void bell_wait(const struct bell *bell, int64_t timeout_ns)
{
    bell_wait_for_input(bell, -1, timeout_ns);
}
