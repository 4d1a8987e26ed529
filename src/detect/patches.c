#include "detect/patches.h"

#include <stdlib.h>

/* In the mean of a bin's surroundings, no ratio to the floor counts for more than this, so that a
 * narrow signal's shoulders raise nothing. */
static const float max_ratio = 4;
static const float lobe_factor = 100;

bool patches_init(struct patches *patches, size_t bins, const struct noise *noise)
{
    /* The surroundings are wide enough for 2 dB to be four standard deviations, if they can be. */
    double width = fmax(16, fmin(44 * noise->resolution / noise->shape, (double)bins / 8)),
           spread = sqrt(noise->resolution / noise->shape / width);
    *patches = (struct patches){
        .items = calloc(bins / 2 + 1, sizeof(struct patch)),
        .reach = (size_t)width / 2,
        .raised = (float)fmax(1 + 4 * spread, fmin(1.6, sqrtf(noise->threshold))),
    };
    return patches->items != NULL;
}

void patches_free(struct patches *patches)
{
    free(patches->items);
}

/* A row as the search sees it. */
struct search {
    const struct patches *patches;
    const struct floor *floor;
    const float *values;
    float share;
};

/* Returns what a bin adds to the case for its surroundings being raised. A hot one adds nothing. */
static float measure_surplus(const struct search *search, int64_t bin)
{
    if (bin < 0 || bin >= (int64_t)search->floor->bins || search->floor->is_hot[bin])
        return 0;
    float ratio = search->values[bin] * search->share / floor_at(search->floor, (size_t)bin);
    return MIN(ratio, max_ratio) - search->patches->raised;
}

/* Returns the furthest bin of the patch from the hot bin `from`, going by `step` and stopping short
 * of `stop`. */
static int64_t grow(const struct search *search, int64_t from, int64_t step, int64_t stop)
{
    int64_t reach = (int64_t)search->patches->reach, last = from;
    float surplus = 0;
    for (int64_t bin = from - reach; bin <= from + reach; bin++)
        surplus += measure_surplus(search, bin);
    for (int64_t bin = from + step; bin != stop && llabs(bin - last) <= GAP_BINS + 1; bin += step) {
        surplus += measure_surplus(search, bin + step * reach) -
                   measure_surplus(search, bin - step * (reach + 1));
        last = search->floor->is_hot[bin] || surplus > 0 ? bin : last;
    }
    return last;
}

/* A wide lobe may have wider dips. */
static uint32_t find_lobe_edge(const float *values, int64_t peak, int64_t step, int64_t stop)
{
    float least = values[peak] / lobe_factor;
    int64_t last = peak;
    for (int64_t bin = peak + step;
         bin != stop && llabs(bin - last) <= GAP_BINS + 1 + llabs(last - peak) / 4; bin += step)
        last = values[bin] >= least ? bin : last;
    return (uint32_t)last;
}

static void describe(struct patch *patch, const struct floor *floor, const float *values)
{
    for (uint32_t bin = patch->hot.first; bin < patch->all.end; bin++) {
        if (floor->is_hot[bin]) {
            patch->hot.end = bin + 1;
            patch->peak_bin = values[bin] > values[patch->peak_bin] ? bin : patch->peak_bin;
        }
    }
    patch->lobe = (struct bin_range){
        find_lobe_edge(values, patch->peak_bin, -1, (int64_t)patch->all.first - 1),
        find_lobe_edge(values, patch->peak_bin, 1, patch->all.end) + 1};
    for (uint32_t bin = patch->lobe.first; bin < patch->lobe.end; bin++)
        patch->lobe_sum += values[bin];
}

void patches_find(struct patches *patches, struct floor *floor, const float *values, float share)
{
    const struct search search = {patches, floor, values, floor->noise->is_of_max ? 1 : share};
    patches->count = 0;
    uint32_t end = 0;
    for (const uint8_t *hot; (hot = memchr(floor->is_hot + end, 1, floor->bins - end));) {
        uint32_t seed = (uint32_t)(hot - floor->is_hot),
                 first = (uint32_t)grow(&search, seed, -1, (int64_t)end - 1);
        end = (uint32_t)grow(&search, seed, 1, (int64_t)floor->bins) + 1;
        struct patch *patch = &patches->items[patches->count++];
        *patch = (struct patch){{first, end}, {seed, seed + 1}, .peak_bin = seed};
        describe(patch, floor, values);
        memset(floor->is_held + first, 1, end - first);
    }
}
