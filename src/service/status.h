/* status.h: the state of a run at one moment, from which /metrics, /status and /health are made. */
#pragma once

#include "pipeline/pipeline.h"

/* The figures that the main loop itself keeps about the run. */
struct history {
    int64_t started_ns;
    uint64_t reloads, reloads_refused;
    uint64_t rows_missed;   /* by the readers of http: outputs */
    struct counters recent; /* the counters' increase over the last `recent_s` seconds */
    double recent_s;
};

struct output_status {
    const char *path;
    enum output_state state;
    bool counts_in_health;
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
    double capture_s, dispatcher_s, drain_s; /* CPU time; for capture, that of the busiest thread */
    uint64_t events;
    size_t open_events;
    struct lost_lines lost_lines;
    struct snapshot_report snapshots;
    unsigned n_outputs;
    struct output_status outputs[]; /* all but the live view's */
};

/* Main thread only. The caller frees the result, whose pointers are valid until an output is
 * reaped. */
struct status *status_collect(struct pipeline *pipeline, const struct history *history);
/* Fails, saying why, unless valid, recent rows of every signal are reaching every output. */
int status_health(const struct status *status, struct error *why);
