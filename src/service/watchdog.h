/* watchdog.h: checks that the pipeline's threads are making progress. Main thread only.
 *
 * An idle thread still runs its loop several times a second, so a silent sender does not look like
 * a hang. The writers are not watched: a restart would not fix a stalled disk, and would lose rows
 * of the other outputs. */
#pragma once

#include "pipeline/pipeline.h"

struct heartbeat {
    uint64_t heartbeats;
    double stalled_s;
};

/* Starts zeroed. */
struct watchdog {
    struct heartbeat capture[MAX_SOURCES], dispatcher, drain;
};

/* Returns whether every thread has made progress recently. Abandons the pipeline if it has waited
 * for the GPU for longer than compute.timeout. `seconds` is the time since the last call. */
bool watchdog_check(struct watchdog *watchdog, struct pipeline *pipeline, double seconds);
