#include "detect/profile.h"

#include "base/memory.h"

#include <stdlib.h>

void profile_free(struct profile *profile)
{
    free(profile->items);
    *profile = (struct profile){0};
}

/* Returns the item of the range's first bin. */
static struct profile_bin *cover(struct profile *profile, struct bin_range range)
{
    struct bin_range old = profile->bins, bins = bins_union(old, range);
    if (bins.first != old.first || bins.end != old.end) {
        struct profile_bin *items = memory_new(bins.end - bins.first, sizeof(*items));
        if (profile->items)
            memcpy(items + (old.first - bins.first), profile->items,
                   (old.end - old.first) * sizeof(*items));
        free(profile->items);
        profile->bins = bins;
        profile->items = items;
    }
    return profile->items + (range.first - bins.first);
}

void profile_add_row(struct profile *profile, struct bin_range bins, const float *power, int sign)
{
    struct profile_bin *items = cover(profile, bins);
    power += bins.first;
    for (size_t i = 0; i < bins.end - bins.first; i++) {
        items[i].sum += (float)sign * power[i];
        items[i].rows += (uint64_t)sign;
    }
}

void profile_add(struct profile *profile, const struct profile *other)
{
    struct profile_bin *items = other->items ? cover(profile, other->bins) : NULL;
    for (size_t i = 0; items && i < other->bins.end - other->bins.first; i++) {
        items[i].sum += other->items[i].sum;
        items[i].rows += other->items[i].rows;
    }
}

struct profile_bin profile_at(const struct profile *profile, uint32_t bin)
{
    return bins_contain(profile->bins, bin) ? profile->items[bin - profile->bins.first]
                                            : (struct profile_bin){0};
}

double profile_mean(const struct profile *profile, const struct floor *floor, uint32_t bin,
                    uint64_t n_rows)
{
    struct profile_bin item = profile_at(profile, bin);
    double quiet_rows = (double)(n_rows - MIN(item.rows, n_rows));
    return (fmax(item.sum, 0) + quiet_rows * floor->level[bin] / floor->noise->mean) /
           (double)n_rows;
}

struct band_measures profile_measure(const struct profile *profile, const struct floor *floor,
                                     struct bin_range bins, uint64_t n_rows)
{
    float *means = memory_new(bins.end - bins.first, sizeof(*means));
    for (uint32_t bin = bins.first; bin < bins.end; bin++)
        if (floor->limit[bin] < INFINITY)
            means[bin - bins.first] = (float)profile_mean(profile, floor, bin, n_rows);
    struct band_measures measures = spectrum_measure_band(means, bins.end - bins.first);
    free(means);
    return measures;
}
