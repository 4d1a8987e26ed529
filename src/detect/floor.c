#include "detect/floor.h"

#include "detect/bin_limits.h"
#include "engine/cpu/vector.h"

#include <float.h>
#include <stdlib.h>

enum {
    /* Noise never lies below its mean by `low_factor` in this many rows. A carrier has ended. */
    LOW_ROWS = 16,
};

static const float low_factor = 8;
/* A level that was just moved counts as a mean of this many rows, so that it soon settles. */
static const float moved_weight = 4;
/* A floor of few frames is noisy itself, so its threshold is raised by 1 + this / frames. */
static const float margin_frames = 8;

bool floor_init(struct floor *floor, const struct row_desc *row_desc, unsigned signal,
                const struct noise *noise)
{
    size_t bins = row_desc->layout.bins, last = (size_t)row_desc->output->fft.size / 2;
    bool is_real = !row_desc->segment.format.is_complex;
    *floor = (struct floor){
        noise,
        bins,
        config_has_fixed_threshold(row_desc->config),
        /* Where noise is under one count, its rare counts would stand out from the zeros. */
        .least = fmaxf(bin_limits_rounding_noise(row_desc, signal), FLT_MIN),
        .full_scale =
            bin_limits_full_scale(row_desc, signal) * (float)MAX(row_desc->layout.channels, 1),
        .real_bins = {is_real && !row_desc->first_bin ? 0 : bins,
                      is_real ? MIN(last - row_desc->first_bin, bins) : bins},
        .level = calloc(3 * bins, sizeof(float)),
        .is_hot = calloc(3 * bins, 1),
    };
    if (!floor->level || !floor->is_hot)
        return false;
    floor->weight = floor->level + bins;
    floor->limit = floor->weight + bins;
    floor->is_held = floor->is_hot + bins;
    floor->n_low = floor->is_held + bins;
    floor->n_open = bin_limits_fill(floor->limit, row_desc, signal);
    return true;
}

void floor_free(struct floor *floor)
{
    free(floor->level);
    free(floor->is_hot);
}

void floor_begin(struct floor *floor, const struct first_rows *rows)
{
    first_floor_estimate(rows, floor->noise, floor->level, floor->weight);
    float median = spectrum_median(floor->level, floor->bins);
    size_t n_near = 0;
    for (size_t i = 0; i < rows->count && n_near < 2; i++)
        n_near += spectrum_median(rows->values[i], floor->bins) < 2 * median;
    floor->is_doubtful = !floor->is_fixed && n_near < 2;
    floor_clear_hot(floor);
    for (size_t bin = 0; bin < floor->bins && floor->is_doubtful; bin++)
        floor->weight[bin] = MIN(floor->weight[bin], 4 * moved_weight);
    /* What is above a fixed threshold is no floor. The band's median stands for the noise there. */
    for (size_t bin = 0; bin < floor->bins && floor->is_fixed; bin++)
        if (floor->level[bin] > floor->limit[bin])
            floor->level[bin] = median;
}

/* The loops over all bins have no branches, so that the compiler can use vectors. */
VECTORISED static bool mark_bins(const struct floor *floor, const float *restrict values,
                                 uint8_t *restrict is_hot, float begin_ratio, float stay_ratio,
                                 float share)
{
    const float *restrict level = floor->level, *restrict weight = floor->weight,
                          *restrict limit = floor->limit;
    float least = floor->least, margin = margin_frames / (float)floor->noise->shape;
    uint8_t has_hot = 0;
    for (size_t bin = 0, bins = floor->bins; bin < bins; bin++) {
        float own = level[bin], base = MAX(own, least), noise = base * (1 + margin / weight[bin]),
              value = values[bin], lowest = limit[bin], begin = noise * begin_ratio,
              stay = noise * stay_ratio;
        is_hot[bin] = (uint8_t)((value * share > MAX(begin, lowest)) |
                                (is_hot[bin] & (value > MAX(stay, lowest))));
        has_hot |= is_hot[bin];
    }
    return has_hot;
}

/* A row with missing frames is noisier, and would cause false alarms. So for a bin that is not yet
 * hot, the missing frames count as zero power. */
bool floor_mark(struct floor *floor, const float *values, float share)
{
    const struct noise *noise = floor->noise;
    bool has_hot = mark_bins(floor, values, floor->is_hot, floor->is_fixed ? 0 : noise->threshold,
                             floor->is_fixed ? 0 : noise->release, noise->is_of_max ? 1 : share);
    for (size_t i = 0; i < 2; i++) {
        size_t bin = floor->real_bins[i];
        if (bin < floor->bins && !floor->is_fixed)
            floor->is_hot[bin] &= values[bin] > noise->real_threshold * floor_at(floor, bin);
    }
    return has_hot;
}

/* Returns the most rows in succession that any bin has lain low. */
VECTORISED static uint8_t average_bins(const struct floor *floor, const float *restrict values,
                                       float *restrict level, float *restrict weight,
                                       uint8_t *restrict n_low, float share)
{
    const uint8_t *restrict is_held = floor->is_held;
    float window = floor->noise->window_rows, rare = floor->noise->rare, least = floor->least;
    uint8_t most_low = 0;
    for (size_t bin = 0, bins = floor->bins; bin < bins; bin++) {
        /* A burst that stays under the threshold moves the floor no more than noise can. */
        float old = level[bin], most = rare * (old + least), value = MIN(values[bin], most),
              added = share * (float)(1 - is_held[bin]), rows = weight[bin] + added;
        level[bin] = old + added / rows * (value - old);
        weight[bin] = MIN(rows, window);
        n_low[bin] = (uint8_t)((n_low[bin] + 1) * (values[bin] * low_factor < old));
        most_low = MAX(most_low, n_low[bin]);
    }
    return most_low;
}

void floor_learn(struct floor *floor, const float *values, float share)
{
    bool has_ended = share > 0 && average_bins(floor, values, floor->level, floor->weight,
                                               floor->n_low, share) >= LOW_ROWS;
    for (size_t bin = 0; has_ended && bin < floor->bins; bin++) {
        if (floor->n_low[bin] >= LOW_ROWS) {
            floor->level[bin] /= low_factor;
            floor->weight[bin] = moved_weight;
            floor->n_low[bin] = 0;
        }
    }
    memset(floor->is_held, 0, floor->bins);
}

void floor_clear_hot(struct floor *floor)
{
    memset(floor->is_hot, 0, floor->bins);
}

void floor_raise(struct floor *floor, size_t bin, float level)
{
    if (level > floor->level[bin] && !(floor->is_fixed && level > floor->limit[bin])) {
        floor->level[bin] = level;
        floor->weight[bin] = moved_weight;
    }
}
