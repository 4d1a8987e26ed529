#include "detect/floor.h"

#include "detect/bin_limits.h"

#include <float.h>
#include <stdlib.h>

enum {
    MEDIAN_BINS = 1024,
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
        .clipping = 0.9F * bin_limits_full_scale(row_desc, signal),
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

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static float find_median(const float *values, size_t bins)
{
    float subset[MEDIAN_BINS];
    size_t count = MIN(bins, MEDIAN_BINS);
    for (size_t i = 0; i < count; i++)
        subset[i] = values[i * bins / count];
    qsort(subset, count, sizeof(*subset), compare_floats);
    return subset[count / 2];
}

void floor_begin(struct floor *floor, const struct first_rows *rows)
{
    first_floor_estimate(rows, floor->noise, floor->level, floor->weight);
    float median = find_median(floor->level, floor->bins);
    size_t n_near = 0;
    for (size_t i = 0; i < rows->count && n_near < 2; i++)
        n_near += find_median(rows->values[i], floor->bins) < 2 * median;
    floor->is_doubtful = !floor->is_fixed && n_near < 2;
    floor_clear_hot(floor);
    for (size_t bin = 0; bin < floor->bins && floor->is_doubtful; bin++)
        floor->weight[bin] = MIN(floor->weight[bin], 4 * moved_weight);
    /* What is above a fixed threshold is no floor. The band's median stands for the noise there. */
    for (size_t bin = 0; bin < floor->bins && floor->is_fixed; bin++)
        if (floor->level[bin] > floor->limit[bin])
            floor->level[bin] = median;
}

/* A row with missing frames is noisier, and would cause false alarms. So for a bin that is not yet
 * hot, the missing frames count as zero power. */
bool floor_mark(struct floor *floor, const float *restrict values, float share)
{
    const struct noise *noise = floor->noise;
    const float *restrict level = floor->level, *restrict weight = floor->weight,
                          *restrict limit = floor->limit;
    uint8_t *restrict is_hot = floor->is_hot;
    float threshold = floor->is_fixed ? 0 : noise->threshold, least = floor->least,
          release = floor->is_fixed ? 0 : noise->release,
          margin = margin_frames / (float)noise->shape, begin_share = noise->is_of_max ? 1 : share;
    uint8_t has_hot = 0;
    for (size_t bin = 0, bins = floor->bins; bin < bins; bin++) {
        float value = values[bin] * (is_hot[bin] ? 1 : begin_share),
              noise_level = MAX(level[bin], least) * (1 + margin / weight[bin]);
        is_hot[bin] =
            (value > limit[bin]) & (value > noise_level * (is_hot[bin] ? release : threshold));
        has_hot |= is_hot[bin];
    }
    for (size_t i = 0; i < 2; i++) {
        size_t bin = floor->real_bins[i];
        if (bin < floor->bins && !floor->is_fixed)
            is_hot[bin] &= values[bin] > noise->real_threshold * floor_at(floor, bin);
    }
    return has_hot;
}

void floor_learn(struct floor *floor, const float *restrict values, float share)
{
    float *restrict level = floor->level, *restrict weight = floor->weight;
    const uint8_t *restrict is_held = floor->is_held;
    uint8_t *restrict n_low = floor->n_low;
    float window = floor->noise->window_rows, rare = floor->noise->rare, least = floor->least;
    uint8_t most_low = 0;
    for (size_t bin = 0, bins = share > 0 ? floor->bins : 0; bin < bins; bin++) {
        /* A burst that stays under the threshold moves the floor no more than noise can. */
        float old = level[bin], most = rare * MAX(old, least), value = MIN(values[bin], most),
              added = is_held[bin] ? 0 : share;
        weight[bin] = MIN(weight[bin] + added, window);
        level[bin] = old + added / weight[bin] * (value - old);
        n_low[bin] = values[bin] * low_factor < old ? n_low[bin] + 1 : 0;
        most_low = MAX(most_low, n_low[bin]);
    }
    for (size_t bin = 0; most_low >= LOW_ROWS && bin < floor->bins; bin++) {
        if (n_low[bin] >= LOW_ROWS) {
            level[bin] /= low_factor;
            weight[bin] = moved_weight;
            n_low[bin] = 0;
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
