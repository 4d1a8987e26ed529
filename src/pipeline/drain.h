/* drain.h: the thread that waits for jobs in order, frees their blocks and hands on their rows. */
#pragma once

#include "capture/capture.h"
#include "pipeline/jobs.h"
#include "pipeline/peaks.h"
#include "pipeline/stats.h"
#include "snapshot/snapshots.h"

#include <stdio.h>

/* Is shown the first output's rows, on the drain thread. */
struct row_hook {
    void (*on_rows)(void *user, const struct row_desc *row_desc, const uint8_t *rows,
                    size_t n_rows);
    void *user;
};

struct drain {
    struct engine *engine;
    struct jobs *jobs;
    struct capture *capture;
    struct shared_stats *shared_stats;
    struct snapshots *snapshots;
    struct row_hook row_hook; /* or zero */
    FILE *trace;              /* or NULL */
    struct peaks peaks;
    struct thread thread;
};

/* Main thread, with the first six fields set. `trace_path` may be NULL. */
int drain_start(struct drain *drain, const char *trace_path, struct error *err);
/* After the thread has ended. Accepts a zeroed drain. */
void drain_close(struct drain *drain);
