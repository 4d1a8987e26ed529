/* generator.h: the traffic generator, which sends a trial's packets from background threads. Only
 * one generator may run at a time, because the stop flag is global. */
#pragma once

#include "base/thread.h"
#include "tools/bench/trial.h"

struct generator {
    struct send_request request;
    const struct schedule *schedule;
    struct send_result result;
    int rc;
    struct error error;
    int namespace; /* or -1 */
    struct thread thread;
};

int generator_start(struct generator *generator, const struct trial *trial, struct error *err);
/* Stops the threads and returns the sender's status. Accepts a zeroed generator. */
int generator_stop(struct generator *generator, struct error *err);
