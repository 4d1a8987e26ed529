/* status.h: the state of a run at one moment. Metrics, status and health are views of it. */
#pragma once

#include "pipeline/pipeline.h"

/* What the main loop keeps about the run. */
struct history {
    int64_t started_ns;
    uint64_t reloads, reloads_refused;
    struct counters recent; /* what happened in the last `recent_s` */
    double recent_s;
};

struct output_status {
    const char *path;
    struct output_report report;
    double queue_fill;
    double row_age_s; /* NaN before the first row */
};

struct status {
    const struct config *config;
    const struct engine *engine;
    struct history history;
    struct pipeline_stats stats;
    int64_t now_ns;
    double ring_fill, ring_bytes;
    double write_s;
    double capture_s, dispatcher_s, drain_s; /* processor time; of the busiest capture thread */
    uint64_t events;
    size_t open_events;
    struct snapshot_report snapshots;
    unsigned n_outputs;
    struct output_status outputs[MAX_OUTPUTS];
};

/* Main thread. To free. It is good until the next reload. */
struct status *status_collect(struct pipeline *pipeline, const struct history *history);
/* Fails, saying why, unless valid, recent rows of every signal are reaching every output. */
int status_health(const struct status *status, struct error *why);
