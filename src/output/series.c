#include "output/series.h"

#include "base/memory.h"

#include <stdlib.h>

const struct series *series_create(const struct series *description)
{
    struct series *series = memory_new(1, sizeof(*series));
    *series = *description;
    config_ref(series->config);
    atomic_init(&series->references, 1);
    return series;
}

const struct series *series_ref(const struct series *series)
{
    atomic_fetch_add(&((struct series *)series)->references, 1);
    return series;
}

void series_unref(const struct series *series)
{
    struct series *owned = (struct series *)series;
    if (!owned || atomic_fetch_sub(&owned->references, 1) > 1)
        return;
    config_unref(owned->config);
    free(owned);
}

double series_bin_width_hz(const struct series *series)
{
    return (double)(series->segment.rate_hz / series->config->fft.size);
}

long double series_lowest_hz(const struct segment *segment, unsigned signal)
{
    bool reaches_below = segment->format.is_complex || segment->inverted;
    return segment->signals[signal].frequency_hz - (reaches_below ? segment->rate_hz / 2 : 0);
}

double series_first_frequency_hz(const struct series *series, unsigned signal)
{
    return (double)(series_lowest_hz(&series->segment, signal) +
                    series->first_bin * series->segment.rate_hz / series->config->fft.size);
}

int64_t series_step(const struct series *series)
{
    return (int64_t)series->average * series->hop;
}

double series_calibration_db(const struct series *series, unsigned signal)
{
    return config_per_signal(&series->config->fft.calibration.db, signal,
                             series->segment.signals[signal].reference_db);
}

double series_row_seconds(const struct series *series)
{
    return (double)((long double)series->average * series->hop / series->segment.rate_hz);
}

const char *series_unit(const struct series *series)
{
    const struct fft_config *fft = &series->config->fft;
    bool is_calibrated = fft->calibration.from_context;
    for (size_t i = 0; i < fft->calibration.db.count; i++)
        is_calibrated |= fft->calibration.db.items[i] != 0;
    if (fft->scaling == SCALING_DENSITY)
        return is_calibrated ? "mW/Hz" : "FS^2/Hz";
    return is_calibrated ? "mW" : "FS^2";
}
