#include "output/row_desc.h"

#include "base/memory.h"

#include <stdlib.h>

size_t row_desc_bytes(const struct row_desc *row_desc)
{
    return sizeof(*row_desc) + row_desc->segment.n_signals * sizeof(struct signal_info);
}

const struct row_desc *row_desc_create(const struct row_desc *description)
{
    struct row_desc *row_desc = memory_new(1, row_desc_bytes(description));
    *row_desc = *description;
    row_desc->segment = segment_copy(&description->segment, row_desc->signals);
    config_ref(row_desc->config);
    atomic_init(&row_desc->references, 1);
    return row_desc;
}

const struct row_desc *row_desc_of_segment(const struct row_desc *row_desc,
                                           const struct segment *segment)
{
    /* The count of references is not copied, because other threads change it. */
    struct row_desc other = {0};
    memcpy(&other, row_desc, offsetof(struct row_desc, references));
    other.segment = *segment;
    other.layout.n_signals = segment->n_signals;
    other.layout = row_layout_make(other.layout);
    return row_desc_create(&other);
}

const struct row_desc *row_desc_ref(const struct row_desc *row_desc)
{
    atomic_fetch_add(&((struct row_desc *)row_desc)->references, 1);
    return row_desc;
}

void row_desc_unref(const struct row_desc *row_desc)
{
    struct row_desc *owned = (struct row_desc *)row_desc;
    if (!owned || atomic_fetch_sub(&owned->references, 1) > 1)
        return;
    config_unref(owned->config);
    free(owned);
}

double row_desc_bin_width_hz(const struct row_desc *row_desc)
{
    return (double)(row_desc->segment.rate_hz / row_desc->output->fft.size);
}

long double row_desc_lowest_hz(const struct segment *segment, unsigned signal)
{
    bool reaches_below = segment->format.is_complex || segment->signals[signal].inverted;
    return segment->signals[signal].frequency_hz - (reaches_below ? segment->rate_hz / 2 : 0);
}

double row_desc_first_frequency_hz(const struct row_desc *row_desc, unsigned signal)
{
    return (double)(row_desc_lowest_hz(&row_desc->segment, signal) +
                    row_desc->first_bin * row_desc->segment.rate_hz / row_desc->output->fft.size);
}

int64_t row_desc_step(const struct row_desc *row_desc)
{
    return grid_offset(&row_desc->grid, (int64_t)row_desc->average);
}

double row_desc_calibration_db(const struct row_desc *row_desc, unsigned signal)
{
    return row_desc->segment.signals[signal].reference_db;
}

double row_desc_row_seconds(const struct row_desc *row_desc)
{
    return (double)(row_desc_step(row_desc) / row_desc->segment.rate_hz);
}

/* Frames are independent if they lie one over the noise bandwidth apart. */
double row_desc_independent_frames(const struct row_desc *row_desc, double frames)
{
    double hop_s = (double)(row_desc->grid.hop / row_desc->segment.rate_hz);
    return 1 + (frames - 1) * fmin(1, hop_s * row_desc->noise_bandwidth_hz);
}

double row_desc_band_power(const struct row_desc *row_desc, double sum)
{
    bool is_density = row_desc->output->fft.scaling == SCALING_DENSITY;
    return sum * row_desc_bin_width_hz(row_desc) / (is_density ? 1 : row_desc->noise_bandwidth_hz);
}

const char *row_desc_unit(const struct row_desc *row_desc)
{
    const struct fft_config *fft = &row_desc->output->fft;
    bool is_calibrated = fft->calibration.from_context;
    for (size_t i = 0; i < fft->calibration.db.count; i++)
        is_calibrated |= fft->calibration.db.items[i] != 0;
    if (fft->scaling == SCALING_DENSITY)
        return is_calibrated ? "mW/Hz" : "FS^2/Hz";
    return is_calibrated ? "mW" : "FS^2";
}
