#include "detect/channel_gaps.h"

static const enum product compared[] = {PRODUCT_POWER, PRODUCT_MAX};

/* Returns NULL if the rows lack that product. */
static float *values_of(const struct tracker *tracker, uint8_t *row, enum product product)
{
    const struct row_layout *layout = &tracker->setup->row_desc->layout;
    return layout->products & PRODUCT_BIT(product) ? (float *)(row + layout->product_at[product]) +
                                                         (size_t)tracker->signal * layout->bins
                                                   : NULL;
}

static void copy_channel(const struct tracker *tracker, struct range bins, uint8_t *from,
                         uint8_t *to)
{
    for (size_t i = 0; i < COUNT_OF(compared); i++) {
        float *values = values_of(tracker, to, compared[i]);
        for (int64_t bin = bins.begin; bin < bins.end && values; bin++)
            values[bin] = from ? values_of(tracker, from, compared[i])[bin] : 0;
    }
}

void channel_gaps_fill_first(struct tracker *tracker, uint8_t *rows, size_t n_rows)
{
    const struct row_desc *row_desc = tracker->setup->row_desc;
    const struct row_layout *layout = &row_desc->layout;
    uint8_t *end = rows + n_rows * layout->bytes;
    for (unsigned channel = 0; channel < layout->channels; channel++) {
        uint8_t *present = NULL;
        for (uint8_t *row = rows; row < end && !present; row += layout->bytes)
            present = row_channel_frames(layout, row, tracker->signal)[channel] ? row : NULL;
        tracker->is_unseen[channel] = !present;
        for (uint8_t *row = rows; row < end; row += layout->bytes) {
            if (row_channel_frames(layout, row, tracker->signal)[channel])
                present = row;
            else
                copy_channel(tracker, row_desc_channel_bins(row_desc, channel), present, row);
        }
    }
}

/* A channel that had no frame in the first rows has no floor yet. One row is a poor guide, so it
 * starts well above that, and sinks. */
static void begin_floor(struct tracker *tracker, struct range bins, const float *values,
                        float usual)
{
    for (int64_t bin = bins.begin; bin < bins.end; bin++)
        floor_raise(&tracker->floor, (size_t)bin, 2 * fmaxf(values[bin], usual));
}

/* As for whole rows, the frames that a channel lacks count as silence in what rises above the
 * floor. */
static void level_channel(struct tracker *tracker, uint8_t *row, struct range bins, float share)
{
    struct floor *floor = &tracker->floor;
    for (size_t i = 0; i < COUNT_OF(compared); i++) {
        float *values = values_of(tracker, row, compared[i]);
        for (int64_t bin = bins.begin; bin < bins.end && values; bin++) {
            float level =
                floor->level[bin] / (compared[i] == PRODUCT_POWER ? (float)floor->noise->mean : 1);
            if (share == 0)
                values[bin] = level;
            else if (compared[i] == PRODUCT_POWER)
                values[bin] = fmaxf(values[bin] * share, fminf(values[bin], level));
            floor->is_held[bin] |= share < 0.5F;
        }
    }
}

void channel_gaps_fill(struct tracker *tracker, uint8_t *row)
{
    const struct row_desc *row_desc = tracker->setup->row_desc;
    const uint32_t *counts = row_channel_frames(&row_desc->layout, row, tracker->signal);
    uint32_t frames = row_frames(&row_desc->layout, row)[tracker->signal];
    float usual = -1;
    for (unsigned channel = 0; channel < row_desc->layout.channels && !tracker->lacks_floor;
         channel++) {
        if (counts[channel] && tracker->is_unseen[channel]) {
            tracker->is_unseen[channel] = false;
            usual = usual < 0 ? spectrum_median(tracker->floor.level, tracker->floor.bins) : usual;
            begin_floor(tracker, row_desc_channel_bins(row_desc, channel),
                        values_of(tracker, row,
                                  tracker->floor.noise->is_of_max ? PRODUCT_MAX : PRODUCT_POWER),
                        usual);
        }
        if (counts[channel] < frames)
            level_channel(tracker, row, row_desc_channel_bins(row_desc, channel),
                          (float)counts[channel] / (float)frames);
    }
}
