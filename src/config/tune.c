#include "config/tune.h"

#include "base/quantity.h"

#include <math.h>
#include <string.h>

static int decimation_of_rate(const struct config *config, const struct tune_config *tune,
                              long double rate_hz, struct error *err)
{
    long double ratio = rate_hz / tune->rate, whole = roundl(ratio);
    /* The six digits that the error gives must be enough. */
    if (whole >= 2 && whole <= MAX_DECIMATION && fabsl(ratio - whole) <= 5.1e-6L * whole &&
        (fabsl(ratio - whole) <= 1e-12L * whole ||
         strcmp(quantity_label((double)(rate_hz / whole), "Hz", 6).text,
                quantity_label((double)tune->rate, "Hz", 12).text) == 0))
        return (int)whole;
    long double low = fminl(fmaxl(floorl(ratio), 2), MAX_DECIMATION - 1);
    return config_refuse(config, &tune->rate, err,
                         "%s is not the input's %s divided by a whole number from 2 to %d; the "
                         "nearest are %s (decimate = %.0Lf) and %s (%.0Lf)",
                         quantity_label((double)tune->rate, "Hz", 12).text,
                         quantity_label((double)rate_hz, "Hz", 12).text, MAX_DECIMATION,
                         quantity_label((double)(rate_hz / low), "Hz", 6).text, low,
                         quantity_label((double)(rate_hz / (low + 1)), "Hz", 6).text, low + 1);
}

/* Takes the largest that makes a fast FFT and, if possible, a rate in whole hertz. */
static int decimation_of_bandwidth(const struct config *config, const struct tune_config *tune,
                                   long double rate_hz, struct error *err)
{
    long double most = TUNE_FLAT_SHARE * rate_hz / tune->bandwidth * (1 + 1e-15L);
    for (int needs_whole = 1; needs_whole >= 0; needs_whole--)
        for (int decimation = (int)fminl(most, MAX_DECIMATION);
             decimation >= 2 && 2 * decimation >= most * (1 - 2e-15L); decimation--)
            if (fft_size_is_fast((uint32_t)decimation) &&
                !(needs_whole && fmodl(rate_hz, decimation) != 0))
                return decimation;
    return config_refuse(
        config, &tune->bandwidth, err, "must lie between %s and %s for an input of %s",
        quantity_label((double)(TUNE_FLAT_SHARE * rate_hz / 2 / MAX_DECIMATION), "Hz", 6).text,
        quantity_label((double)(TUNE_FLAT_SHARE * rate_hz / 2), "Hz", 6).text,
        quantity_label((double)rate_hz, "S/s", 12).text);
}

int tune_decimation(const struct config *config, const struct output_config *output,
                    long double rate_hz, struct error *err)
{
    const struct tune_config *tune = &output->tune;
    return tune->rate > 0        ? decimation_of_rate(config, tune, rate_hz, err)
           : tune->bandwidth > 0 ? decimation_of_bandwidth(config, tune, rate_hz, err)
                                 : (int)MAX(tune->decimate, 1);
}

long double tune_baseband_hz(struct sampled_band band, long double hz)
{
    return band.is_inverted ? band.frequency_hz - hz : hz - band.frequency_hz;
}

bool tune_is_inside(struct sampled_band band, long double hz)
{
    long double baseband_hz = tune_baseband_hz(band, hz);
    return fabsl(baseband_hz) <= band.rate_hz / 2 && (band.is_complex || baseband_hz >= 0);
}

int tune_refuse_outside(const struct config *config, const struct output_config *output,
                        struct sampled_band band, long double hz, struct error *err)
{
    long double below_hz = band.is_complex || band.is_inverted ? band.rate_hz / 2 : 0,
                above_hz = band.is_complex || !band.is_inverted ? band.rate_hz / 2 : 0;
    return config_refuse(config, &output->tune.frequency, err,
                         "%s lies outside the sampled band, %s to %s; it takes true frequencies, "
                         "not offsets",
                         quantity_label((double)hz, "Hz", 12).text,
                         quantity_label((double)(band.frequency_hz - below_hz), "Hz", 12).text,
                         quantity_label((double)(band.frequency_hz + above_hz), "Hz", 12).text);
}

/* Whatever the config leaves open, such as the sideband, counts in a frequency's favour. */
static int check_frequency(const struct config *config, const struct output_config *output,
                           long double hz, struct error *err)
{
    const struct input_config *input = &config->input;
    struct sampled_band band = {0};
    for (size_t i = MAX(input->frequency.count, input->inverted.count); i-- > 0;) {
        band = (struct sampled_band){config_per_signal(&input->frequency, (unsigned)i, 0),
                                     input->sample_rate,
                                     input->format.is_complex || !input->format.bits};
        band.is_inverted =
            config_per_signal(&input->inverted, (unsigned)i, hz < band.frequency_hz) != 0;
        if (tune_is_inside(band, hz))
            return 0;
    }
    return tune_refuse_outside(config, output, band, hz, err);
}

static int check_keys(const struct config *config, const struct tune_config *tune,
                      struct error *err)
{
    bool has_rate = tune->decimate > 0 || tune->rate > 0 || tune->bandwidth > 0;
    const void *rate_key = tune->bandwidth > 0 ? (const void *)&tune->bandwidth
                           : tune->rate > 0    ? (const void *)&tune->rate
                                               : &tune->decimate;
    if (has_rate && !tune->frequency.count)
        return config_refuse(config, rate_key, err, "needs a tune.frequency, as --tune gives");
    if (tune->frequency.count && !has_rate)
        return config_refuse(config, &tune->frequency, err,
                             "needs one of tune.decimate, tune.rate and tune.bandwidth");
    if (tune->frequency.count > MAX_TUNED_FREQUENCIES)
        return config_refuse(config, &tune->frequency, err,
                             "%zu frequencies, and the most is %d; use several outputs",
                             tune->frequency.count, MAX_TUNED_FREQUENCIES);
    return 0;
}

int tune_check(const struct config *config, const struct output_config *output, struct error *err)
{
    const struct tune_config *tune = &output->tune;
    const struct input_config *input = &config->input;
    if (check_keys(config, tune, err) < 0)
        return -1;
    if (!tune->frequency.count)
        return 0;
    if (input->record_samples || config->slice.count)
        return config_refuse(
            config, &tune->frequency, err,
            "tune cannot go with %s, since its filter needs the samples on both sides",
            config->slice.count ? "--slice" : "input.record_samples");
    if (input->sample_rate == 0)
        return 0;
    for (size_t i = 0; i < tune->frequency.count && input->frequency.count; i++)
        if (check_frequency(config, output, tune->frequency.items[i], err) < 0)
            return -1;
    return tune_decimation(config, output, input->sample_rate, err) < 0 ? -1 : 0;
}
