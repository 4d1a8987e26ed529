#include "pipeline/cuts.h"

static int64_t sample_of(const struct cut *cut, uint32_t segments)
{
    return !cut->is_passed ? INT64_MAX : cut->segments == segments ? cut->sample : 0;
}

struct range cuts_samples(const struct cuts *cuts, uint32_t segments)
{
    return (struct range){sample_of(&cuts->begin, segments), sample_of(&cuts->end, segments)};
}

struct counters cuts_counters(const struct cuts *cuts, const struct counters *now)
{
    if (!cuts->begin.is_passed)
        return (struct counters){0};
    return counters_since(cuts->end.is_passed ? &cuts->end.counters : now, &cuts->begin.counters);
}
