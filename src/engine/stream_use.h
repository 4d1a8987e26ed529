/* stream_use.h: decides among how many streams the batches take turns. It does not depend on CUDA,
 * so that it can be tested without a GPU.
 *
 * Every stream that waits for an upload slows that upload. So while the bus is busy, no more
 * streams are used than the work needs. */
#pragma once

#include "engine/engine.h"

struct stream_use {
    unsigned most;
    atomic_uint count; /* any thread may read it */
    int64_t since_ns;
    double upload_s, other_s; /* of the jobs since then */
};

/* Takes note of a job that ended at `now_ns`, and updates `count` now and then. */
void stream_use_add(struct stream_use *use, const struct job_result *job, int64_t now_ns);
