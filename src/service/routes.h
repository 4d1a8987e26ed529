/* routes.h: what the GET routes answer. Main thread. */
#pragma once

#include "service/control.h"
#include "service/status.h"

/* The routes' `user`. */
struct routes_context {
    struct pipeline *pipeline;
    const struct history *history;
    int64_t viewed_until_ns; /* the time that viewers have used up */
};

extern const struct route routes[];

/* As status_health. */
int routes_health(const struct routes_context *context, struct error *why);
