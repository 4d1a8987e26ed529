/* scans.h: the /outputs routes, by which outputs are started and stopped while the daemon runs.
 * Main thread only. */
#pragma once

#include "pipeline/pipeline.h"
#include "service/control.h"

struct scans {
    struct pipeline *pipeline;
    struct control *control;
    struct request *starting; /* the POST whose output is being built, or NULL */
};

/* Writes the body of GET /outputs. */
void scans_list(const struct pipeline *pipeline, FILE *body);
/* Answers the requests that can be, and with `may_start` takes up the next POST. */
void scans_poll(struct scans *scans, bool may_start);
