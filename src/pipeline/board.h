/* board.h: where the pipeline's threads post figures for the main thread to read. */
#pragma once

#include "base/counters.h"
#include "base/thread.h"
#include "engine/engine.h"

extern const char *const stage_names[STAGES];

struct figures {
    struct counters counters;
    uint64_t segments;
    uint64_t frames;        /* that went into the first output's rows, over all signals */
    double stage_s[STAGES]; /* time spent */
    int64_t first_placed_ns, last_placed_ns; /* on the monotonic clock */
};

struct board {
    struct monitor monitor;
    struct figures figures;
};
