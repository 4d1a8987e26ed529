#include "pipeline/holes.h"

void holes_add(struct holes *holes, const struct plan *plan, unsigned lane, struct range bits)
{
    ranges_append(&holes->lanes[lane],
                  (struct range){plan_samples_in(plan, bits.begin),
                                 plan_samples_in(plan, bits.end + plan->group_bits - 1)});
}

bool holes_touch(const struct holes *holes, const struct plan *plan, struct range samples)
{
    for (unsigned lane = 0; lane < plan->recipe.n_lanes; lane++)
        if (ranges_touch(&holes->lanes[lane], samples))
            return true;
    return false;
}

void holes_drop_below(struct holes *holes, const struct plan *plan, int64_t sample)
{
    struct range passed;
    for (unsigned lane = 0; lane < plan->recipe.n_lanes; lane++)
        while (ranges_take_below(&holes->lanes[lane], sample, &passed))
            continue;
}

void holes_clear(struct holes *holes)
{
    for (unsigned lane = 0; lane < MAX_LANES; lane++)
        ranges_free(&holes->lanes[lane]);
}
