/* patches.h: divides one row into patches. A patch is a stretch of hot bins, and of bins whose
 * surroundings lie a few dB above the floor, as a strong signal's splatter does. */
#pragma once

#include "detect/floor.h"

enum {
    /* Bins that are no further apart than this many others count as neighbours. */
    GAP_BINS = 2
};

struct bin_range {
    uint32_t first, end;
};

static inline struct bin_range bins_union(struct bin_range a, struct bin_range b)
{
    return a.first >= a.end   ? b
           : b.first >= b.end ? a
                              : (struct bin_range){MIN(a.first, b.first), MAX(a.end, b.end)};
}

static inline bool bins_contain(struct bin_range range, uint32_t bin)
{
    return bin >= range.first && bin < range.end;
}

struct patch {
    struct bin_range all;
    struct bin_range hot;  /* from its first hot bin to its last */
    struct bin_range lobe; /* around its peak, as far as the level stays within 20 dB */
    float lobe_sum;
    uint32_t peak_bin; /* the strongest hot one */
};

struct patches {
    struct patch *items; /* ascending */
    size_t count;
    size_t reach; /* the bins on each side that are a bin's surroundings */
    float raised; /* the mean ratio to the floor that they must have */
};

/* Returns false if allocation fails. Call patches_free() in either case. */
bool patches_init(struct patches *patches, size_t bins, const struct noise *noise);
void patches_free(struct patches *patches);
/* Finds the patches of the row that floor_mark was last given, and holds the floor under them. */
void patches_find(struct patches *patches, struct floor *floor, const float *values, float share);
