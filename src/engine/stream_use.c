#include "engine/stream_use.h"

#include "base/clock.h"

static const int64_t interval_ns = 10 * NS_PER_MS;
static const double busy_bus = 0.5, busy_stream = 0.7;

void stream_use_add(struct stream_use *use, const struct job_result *job, int64_t now_ns)
{
    use->upload_s += job->length_s[STAGE_UPLOAD];
    use->other_s += job->length_s[STAGE_COMPUTE] + job->length_s[STAGE_DOWNLOAD];
    if (now_ns - use->since_ns < interval_ns)
        return;
    double seconds = (double)(now_ns - use->since_ns) * 1e-9,
           needed = use->other_s / seconds / busy_stream + 1;
    atomic_store(&use->count,
                 use->upload_s > busy_bus * seconds ? (unsigned)MIN(needed, use->most) : use->most);
    use->since_ns = now_ns;
    use->upload_s = use->other_s = 0;
}
