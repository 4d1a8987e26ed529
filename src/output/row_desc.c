#include "output/row_desc.h"

#include "base/memory.h"

#include <stdlib.h>

size_t row_desc_bytes(const struct row_desc *row_desc)
{
    return sizeof(*row_desc) +
           (row_desc->segment.n_signals + row_desc->segment.n_groups) * sizeof(struct signal_info);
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

struct bin_axis row_desc_axis(const struct segment *segment, int64_t size)
{
    const struct channels *channels = &segment->channels;
    long double rate_hz = segment->rate_hz;
    if (!channels->count)
        return (struct bin_axis){(uint32_t)(segment->format.is_complex ? size : size / 2 + 1), 0,
                                 rate_hz / size};
    long double width_hz = fabsl(channels_width_hz(channels, rate_hz));
    uint32_t kept = (uint32_t)fminl(fmaxl(roundl(size * width_hz / rate_hz), 1), size);
    return (struct bin_axis){channels->count * kept, kept, width_hz / kept};
}

double row_desc_bin_width_hz(const struct row_desc *row_desc)
{
    return (double)row_desc_axis(&row_desc->segment, row_desc->output->fft.size).width_hz;
}

long double row_desc_lowest_hz(const struct segment *segment, int64_t size, unsigned signal)
{
    long double hz = segment->signals[signal].frequency_hz;
    if (!segment->channels.count)
        return hz - (segment->format.is_complex || segment->signals[signal].inverted
                         ? segment->rate_hz / 2
                         : 0);
    long double width_hz = channels_width_hz(&segment->channels, segment->rate_hz);
    return hz + (segment->channels.count - 1) * fminl(width_hz, 0) -
           (size > 1 ? fabsl(width_hz) / 2 : 0);
}

double row_desc_first_frequency_hz(const struct row_desc *row_desc, unsigned signal)
{
    int64_t size = row_desc->output->fft.size;
    return (double)(row_desc_lowest_hz(&row_desc->segment, size, signal) +
                    row_desc->first_bin * row_desc_axis(&row_desc->segment, size).width_hz);
}

struct range row_desc_channel_bins(const struct row_desc *row_desc, unsigned channel)
{
    int64_t first =
        (int64_t)channel * row_desc->channel_bins - row_desc->first_bin % row_desc->channel_bins;
    return (struct range){MAX(first, 0),
                          MIN(first + row_desc->channel_bins, row_desc->layout.bins)};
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
