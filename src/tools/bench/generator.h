/* generator.h: a trial's sender, on threads of its own. One at a time. */
#pragma once

#include "base/thread.h"
#include "tools/bench/trial.h"

struct generator {
    struct send_request request;
    const struct schedule *schedule;
    struct send_result result;
    int rc;
    struct error error;
    struct thread thread;
};

int generator_start(struct generator *generator, const struct trial *trial, struct error *err);
/* Accepts a zeroed one. */
int generator_stop(struct generator *generator, struct error *err);
