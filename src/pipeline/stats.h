/* stats.h: the statistics that the pipeline's threads publish for the main thread to read. */
#pragma once

#include "analysis/levels.h"
#include "base/counters.h"
#include "base/histogram.h"
#include "base/thread.h"
#include "engine/engine.h"

extern const char *const stage_names[STAGES];

struct pipeline_stats {
    struct counters counters;
    uint64_t segments;
    int64_t first_placed_ns, last_placed_ns; /* on the monotonic clock */
    int64_t resumed_ns;                      /* when rows last began after a silence */

    double stage_s[STAGES];   /* total time spent in each stage */
    struct histogram latency; /* live: from a row's last packet to the row in host memory */

    /* These describe the running segment. Between segments n_signals is 0. */
    double rate_hz, clock_offset_s;
    double measured_rate_hz; /* 0 if it is not known */
    bool has_all_signals;    /* each of them is sending */
    struct format format;
    unsigned n_signals;
    struct level levels[MAX_SIGNALS];
};

struct shared_stats {
    struct monitor monitor;
    struct pipeline_stats stats;
};
