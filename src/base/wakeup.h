/* wakeup.h: wakes a thread that sleeps in poll. Ringing never blocks, and is remembered. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct wakeup {
    int fd; /* readable once rung */
};

int wakeup_open(struct wakeup *wakeup, struct error *err);
/* Accepts a zeroed bell. */
void wakeup_close(struct wakeup *wakeup);
void wakeup_signal(const struct wakeup *wakeup);
/* Sleeps until the bell rings or the time is up, and silences it. */
void wakeup_wait(const struct wakeup *wakeup, int64_t timeout_ns);
/* Sleeps until `fd` is readable, the bell rings or the time is up. Returns whether `fd` is. */
bool wakeup_wait_for_input(const struct wakeup *wakeup, int fd, int64_t timeout_ns);
