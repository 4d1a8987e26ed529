#include "detect/floor.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A floor of few frames is unsure: none of less than this counts, and a young one asks more. */
    MIN_FRAMES = 8,
    MEDIAN_BINS = 1024,
};

bool floor_open(struct floor *floor, size_t bins)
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

static int compare(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Only the other bins can tell the noise under a signal that is there from the start. */
static void start_at_median(struct floor *floor, const float *power)
{
    float some[MEDIAN_BINS];
    size_t count = MIN(floor->bins, MEDIAN_BINS);
    for (size_t i = 0; i < count; i++)
        some[i] = power[i * floor->bins / count];
    qsort(some, count, sizeof(*some), compare);
    for (size_t bin = 0; bin < floor->bins; bin++)
        floor->level[bin] = some[count / 2];
}

void floor_judge(struct floor *floor, const struct row_desc *row_desc, const float *power,
                 uint32_t frames)
{
    const struct detect_config *detect = &row_desc->config->detect;
    float fixed = 0, ratio = 0;
    if (config_detects_by_level(row_desc->config))
        fixed = (float)from_db(detect->rows.threshold_db);
    else if (floor->frames < MIN_FRAMES)
        fixed = INFINITY;
    else
        ratio = (float)(from_db(detect->above_noise_db) * (1 + MIN_FRAMES / floor->frames));
    if (floor->frames == 0 && isfinite(fixed))
        start_at_median(floor, power);

    double memory =
        fmax(FLOOR_MIN_ROWS, (double)detect->noise_time / row_desc_row_seconds(row_desc)) *
        (double)row_desc->average;
    floor->frames += frames;
    float weight = (float)(frames / fmin(floor->frames, memory));
    /* A mean of fewer frames is noisier. So to begin an event, the missing ones count as silence.
     */
    float share = (float)(frames / (double)row_desc->average);
    for (size_t bin = 0; bin < floor->bins; bin++) {
        float level = floor->level[bin];
        bool is_hot = power[bin] * (floor->is_hot[bin] ? 1 : share) > fixed + ratio * level;
        floor->is_hot[bin] = is_hot;
        floor->level[bin] =
            is_hot || !isfinite(power[bin]) ? level : level + weight * (power[bin] - level);
    }
}

void floor_cool(struct floor *floor)
{
    memset(floor->is_hot, 0, floor->bins);
}

void floor_restart(struct floor *floor)
{
    floor->frames = 0;
    floor_cool(floor);
}

/* A bin that happens to be low in this one row would stay hot, so none is set below their mean. */
void floor_accept(struct floor *floor, const struct row_desc *row_desc, const float *power,
                  size_t first, size_t end)
{
    if (config_detects_by_level(row_desc->config))
        return;
    double mean = 0;
    for (size_t bin = first; bin < end; bin++)
        mean += power[bin] / (double)(end - first);
    for (size_t bin = first; bin < end && isfinite(mean); bin++)
        floor->level[bin] = (float)fmax(power[bin], mean);
}

/* The mean of M exponential values exceeds r times its expectation about this often. */
double floor_false_alarms_per_s(const struct row_desc *row_desc)
{
    double r = from_db(row_desc->config->detect.above_noise_db), m = (double)row_desc->average;
    double chance = fmin(0.5, exp(-m * (r - 1 - log(r))) / (sqrt(2 * M_PI * m) * (r - 1)));
    return config_detects_by_level(row_desc->config)
               ? 0
               : chance * row_desc->layout.bins * row_desc->layout.n_signals /
                     row_desc_row_seconds(row_desc);
}
