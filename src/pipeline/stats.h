/* stats.h: where the pipeline's threads post figures for the main thread to read. */
#pragma once

#include "base/counters.h"
#include "base/histogram.h"
#include "base/thread.h"
#include "pipeline/levels.h"

extern const char *const stage_names[STAGES];

struct pipeline_stats {
    struct counters counters;
    uint64_t segments;
    uint64_t frames;                         /* that went into rows, over all outputs and signals */
    int64_t first_placed_ns, last_placed_ns; /* on the monotonic clock */

    double stage_s[STAGES];   /* time spent */
    struct histogram latency; /* live: from a row's last packet to the row in host memory */

    /* Of the running segment; with no signals while there is none. */
    double rate_hz, clock_offset_s;
    struct format format;
    unsigned n_signals;
    struct level levels[MAX_SIGNALS];
};

struct shared_stats {
    struct monitor monitor;
    struct pipeline_stats stats;
};
