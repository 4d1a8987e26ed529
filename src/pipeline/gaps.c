#include "pipeline/gaps.h"

void gaps_add(struct gaps *gaps, const struct plan *plan, unsigned substream, struct range bits)
{
    ranges_append(&gaps->substreams[substream],
                  (struct range){plan_samples_in(plan, bits.begin),
                                 plan_samples_in(plan, bits.end + plan->group_bits - 1)});
}

bool gaps_overlap(const struct gaps *gaps, const struct plan *plan, struct range samples)
{
    for (unsigned substream = 0; substream < plan->params.n_substreams; substream++)
        if (ranges_overlap(&gaps->substreams[substream], samples))
            return true;
    return false;
}

void gaps_drop_below(struct gaps *gaps, const struct plan *plan, int64_t sample)
{
    struct range passed;
    for (unsigned substream = 0; substream < plan->params.n_substreams; substream++)
        while (ranges_take_below(&gaps->substreams[substream], sample, &passed))
            continue;
}

void gaps_clear(struct gaps *gaps)
{
    for (unsigned substream = 0; substream < MAX_SUBSTREAMS; substream++)
        ranges_free(&gaps->substreams[substream]);
}
