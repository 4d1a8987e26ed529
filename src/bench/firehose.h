/* firehose.h: a trial's sender, on threads of its own. One at a time. */
#pragma once

#include "base/thread.h"
#include "bench/trial.h"

struct firehose {
    struct send_request request;
    const struct schedule *schedule;
    struct send_result result;
    int rc;
    struct error error;
    struct thread thread;
};

int firehose_start(struct firehose *firehose, const struct trial *trial, struct error *err);
/* Accepts a zeroed one. */
int firehose_stop(struct firehose *firehose, struct error *err);
