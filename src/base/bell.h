/* bell.h: wakes a thread that sleeps in poll. Ringing never blocks, and is remembered. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct bell {
    int fd; /* readable once rung */
};

int bell_open(struct bell *bell, struct error *err);
/* Accepts a zeroed bell. */
void bell_close(struct bell *bell);
void bell_ring(const struct bell *bell);
/* Sleeps until the bell rings or the time is up, and silences it. */
void bell_wait(const struct bell *bell, int64_t timeout_ns);
/* Sleeps until `fd` is readable, the bell rings or the time is up. Returns whether `fd` is. */
bool bell_wait_for_input(const struct bell *bell, int fd, int64_t timeout_ns);
