#include "pipeline/boundaries.h"

void boundaries_pass(struct boundaries *boundaries, bool is_end, struct boundary boundary)
{
    *(is_end ? &boundaries->end : &boundaries->begin) = boundary;
}

static int64_t sample_of(const struct boundary *boundary, uint32_t segments)
{
    return !boundary->is_passed ? INT64_MAX : boundary->segments == segments ? boundary->sample : 0;
}

struct range boundaries_samples(const struct boundaries *boundaries, uint32_t segments)
{
    return (struct range){sample_of(&boundaries->begin, segments),
                          sample_of(&boundaries->end, segments)};
}

struct counters boundaries_counters(const struct boundaries *boundaries, const struct counters *now)
{
    if (!boundaries->begin.is_passed)
        return (struct counters){0};
    return counters_since(boundaries->end.is_passed ? &boundaries->end.counters : now,
                          &boundaries->begin.counters);
}
