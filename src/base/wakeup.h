/* wakeup.h: an eventfd that wakes a thread sleeping in poll. Signalling never blocks, and stays
 * pending until the next wait. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct wakeup {
    int fd; /* readable once signalled */
};

int wakeup_open(struct wakeup *wakeup, struct error *err);
/* Accepts a zeroed struct. */
void wakeup_close(struct wakeup *wakeup);
void wakeup_signal(const struct wakeup *wakeup);
/* Sleeps until the wakeup is signalled or the timeout expires, and clears the signal. */
void wakeup_wait(const struct wakeup *wakeup, int64_t timeout_ns);
/* Like wakeup_wait, but also wakes when `fd` is readable. Returns whether `fd` is readable. */
bool wakeup_wait_for_input(const struct wakeup *wakeup, int fd, int64_t timeout_ns);
