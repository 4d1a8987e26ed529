/* drain.h: the drain thread. It waits for the engine's jobs in order, returns their blocks to the
 * rings, and pushes their rows to the outputs' queues. */
#pragma once

#include "capture/capture.h"
#include "output/peaks.h"
#include "pipeline/jobs.h"
#include "pipeline/stats.h"
#include "snapshot/snapshots.h"

#include <stdio.h>

/* A callback that receives every output's rows, on the drain thread. */
struct row_hook {
    void (*on_rows)(void *user, const struct chunk *chunk);
    void *user;
};

struct drain {
    struct jobs *jobs;
    struct capture *capture;
    struct shared_stats *shared_stats;
    struct snapshots *snapshots;
    struct row_hook row_hook; /* or zero */
    FILE *trace;              /* or NULL */
    struct peaks peaks;
    struct thread thread;
};

/* Main thread only. Starts the thread; the fields up to `row_hook` must be set. `trace_path` may be
 * NULL. */
int drain_start(struct drain *drain, const char *trace_path, struct error *err);
/* Call after the thread has ended. Accepts a zeroed struct. */
void drain_close(struct drain *drain);
