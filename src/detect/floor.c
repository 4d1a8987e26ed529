#include "detect/floor.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A floor averaged over few frames is noisy. It detects nothing until it has this many frames,
     * and after that its threshold is raised by a factor of 1 + MIN_FRAMES / frames. */
    MIN_FRAMES = 8,
    MEDIAN_BINS = 1024,
};

bool floor_init(struct floor *floor, size_t bins)
{
    *floor = (struct floor){bins, calloc(bins, sizeof(float)), calloc(bins, 1)};
    return floor->level && floor->is_hot;
}

void floor_free(struct floor *floor)
{
    free(floor->level);
    free(floor->is_hot);
}

static double from_db(long double db)
{
    return pow(10, (double)db / 10);
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* With a fixed threshold, a bin can be hot from the first row, and then never updates its floor.
 * The median over the bins estimates the noise under it, for the event's SNR. */
static void start_at_median(struct floor *floor, const float *power)
{
    float subset[MEDIAN_BINS];
    size_t count = MIN(floor->bins, MEDIAN_BINS);
    for (size_t i = 0; i < count; i++)
        subset[i] = power[i * floor->bins / count];
    qsort(subset, count, sizeof(*subset), compare_floats);
    for (size_t bin = 0; bin < floor->bins; bin++)
        floor->level[bin] = subset[count / 2];
}

void floor_update(struct floor *floor, const struct row_desc *row_desc, const float *power,
                  uint32_t frames)
{
    const struct detect_config *detect = &row_desc->config->detect;
    float fixed = 0, ratio = 0;
    if (config_has_fixed_threshold(row_desc->config))
        fixed = (float)from_db(detect->rows.threshold_db);
    else if (floor->frames < MIN_FRAMES)
        fixed = INFINITY;
    else
        ratio = (float)(from_db(detect->above_noise_db) * (1 + MIN_FRAMES / floor->frames));
    if (floor->frames == 0 && isfinite(fixed))
        start_at_median(floor, power);

    double window_frames =
        fmax(FLOOR_MIN_ROWS, (double)detect->noise_time / row_desc_row_seconds(row_desc)) *
        (double)row_desc->average;
    floor->frames += frames;
    float weight = (float)(frames / fmin(floor->frames, window_frames));
    /* A row with missing frames is noisier, and would cause false alarms. So for a bin that is not
     * yet hot, the missing frames count as zero power. */
    float present_fraction = (float)(frames / (double)row_desc->average);
    for (size_t bin = 0; bin < floor->bins; bin++) {
        float level = floor->level[bin];
        bool is_hot =
            power[bin] * (floor->is_hot[bin] ? 1 : present_fraction) > fixed + ratio * level;
        floor->is_hot[bin] = is_hot;
        floor->level[bin] =
            is_hot || !isfinite(power[bin]) ? level : level + weight * (power[bin] - level);
    }
}

void floor_clear_hot(struct floor *floor)
{
    memset(floor->is_hot, 0, floor->bins);
}

void floor_restart(struct floor *floor)
{
    floor->frames = 0;
    floor_clear_hot(floor);
}

/* No bin's floor is set below the mean of the range. Otherwise a bin that happens to be low in this
 * one row would get too low a floor, and stay hot. */
void floor_set_from_power(struct floor *floor, const struct row_desc *row_desc, const float *power,
                          size_t first, size_t end)
{
    if (config_has_fixed_threshold(row_desc->config))
        return;
    double mean = 0;
    for (size_t bin = first; bin < end; bin++)
        mean += power[bin] / (double)(end - first);
    for (size_t bin = first; bin < end && isfinite(mean); bin++)
        floor->level[bin] = (float)fmax(power[bin], mean);
}

/* Noise power is exponentially distributed. `chance` approximates the probability that the mean of
 * m such values exceeds r times its expectation. */
double floor_false_alarms_per_s(const struct row_desc *row_desc)
{
    double r = from_db(row_desc->config->detect.above_noise_db), m = (double)row_desc->average;
    double chance = fmin(0.5, exp(-m * (r - 1 - log(r))) / (sqrt(2 * M_PI * m) * (r - 1)));
    return config_has_fixed_threshold(row_desc->config)
               ? 0
               : chance * row_desc->layout.bins * row_desc->layout.n_signals /
                     row_desc_row_seconds(row_desc);
}
