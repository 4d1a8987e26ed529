/* routes.h: what the GET routes answer. Main thread. */
#pragma once

#include "service/control.h"
#include "service/reading.h"

/* The routes' `user`. */
struct routes_subject {
    struct pipeline *pipeline;
    const struct history *history;
    int64_t viewed_until_ns; /* the time that viewers have used up */
};

extern const struct route routes[];

/* As reading_health. */
int routes_health(const struct routes_subject *subject, struct error *why);
