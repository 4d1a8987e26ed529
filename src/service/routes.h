/* routes.h: the handlers of the GET routes. Main thread only. */
#pragma once

#include "service/control.h"
#include "service/status.h"

/* The `user` argument of every route. */
struct routes_context {
    struct pipeline *pipeline;
    const struct history *history;
    int64_t throttled_until_ns; /* viewers get no levels before this time */
};

extern const struct route routes[];

/* Collects the current status, and returns status_health of it. */
int routes_health(const struct routes_context *context, struct error *why);
