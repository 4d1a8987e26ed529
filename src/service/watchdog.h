/* watchdog.h: whether the pipeline's threads are alive. Main thread.
 *
 * An idle thread still turns its loop several times a second, so a silent sender is no hang. The
 * writers are not watched: a restart would not mend a stalled disk, and would cost the other
 * outputs their rows. */
#pragma once

#include "pipeline/pipeline.h"

struct heartbeat {
    uint64_t heartbeats;
    double still_s;
};

/* Starts zeroed. */
struct watchdog {
    struct heartbeat capture[MAX_SOURCES], dispatcher, drain;
};

/* Returns whether every thread has moved lately. Abandons the pipeline if the GPU has left it
 * waiting for longer than compute.timeout. `seconds` have passed since the last call. */
bool watchdog_check(struct watchdog *watchdog, struct pipeline *pipeline, double seconds);
