/* profile.h: the sums of an event's power in each of its bins. A zeroed struct is empty. */
#pragma once

#include "detect/patches.h"

struct profile {
    struct bin_range bins;
    struct profile_bin {
        double sum;
        uint64_t rows; /* that went into it */
    } * items;
};

void profile_free(struct profile *profile);
/* Adds these bins of a row, or with a `sign` of -1 takes them out again. */
void profile_add_row(struct profile *profile, struct bin_range bins, const float *power, int sign);
void profile_add(struct profile *profile, const struct profile *other);
/* Returns an empty bin if it is outside the profile. */
struct profile_bin profile_at(const struct profile *profile, uint32_t bin);
/* Returns a bin's mean power over `n_rows` rows. It lay at the floor in those that were not added.
 */
double profile_mean(const struct profile *profile, const struct floor *floor, uint32_t bin,
                    uint64_t n_rows);

/* Measures these bins' means, but for those in which nothing may be found. */
struct band_measures profile_measure(const struct profile *profile, const struct floor *floor,
                                     struct bin_range bins, uint64_t n_rows);
