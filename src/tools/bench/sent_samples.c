#include "tools/bench/sent_samples.h"

#include "analysis/window.h"
#include "base/memory.h"
#include "config/tune.h"
#include "engine/tuning.h"

#include <stdlib.h>

static const size_t span = 2 * (size_t)TUNER_REACH;

static bool read_input(const struct traffic *traffic, const struct segment *input,
                       const struct signal_info *signal, uint64_t first, size_t count,
                       double complex *samples)
{
    const struct waveform_request *sent = &traffic->schedule->signal;
    const struct sample_layout layout = segment_layout(input);
    struct format format = layout.format;
    double scale = format_scale(format);
    for (size_t n = 0; n < count;) {
        uint64_t packet = (first + n) / sent->packet_samples,
                 offset = (first + n) % sent->packet_samples;
        const uint8_t *payload =
            traffic_payload(traffic, packet * sent->n_substreams + signal->substream);
        if (!payload)
            return false;
        for (; n < count && offset < sent->packet_samples; n++, offset++) {
            uint64_t index = sample_index(&layout, offset, signal->interleave_index);
            double parts[2] = {0};
            for (unsigned part = 0; part <= format.is_complex; part++)
                parts[part] =
                    sample_value(format, sample_code(format, payload, UINT64_MAX,
                                                     sample_component(&layout, index, part)));
            samples[n] = scale * (parts[0] + parts[1] * I);
        }
    }
    return true;
}

/* Returns the taps of a Kaiser-windowed sinc, from TUNER_REACH tuned samples before its middle on.
 */
static double *make_taps(size_t decimation)
{
    double *taps = memory_new(span * decimation, sizeof(*taps));
    for (size_t n = 1; n < span * decimation; n++) {
        double time = (double)n / (double)decimation - TUNER_REACH;
        taps[n] = window_sinc(time) / (double)decimation *
                  window_bessel_i0(TUNER_BETA * sqrt(1 - pow(time / TUNER_REACH, 2))) /
                  window_bessel_i0(TUNER_BETA);
    }
    return taps;
}

static bool read_tuned(const struct traffic *traffic, const struct row_desc *row_desc,
                       const struct signal_info *signal, int64_t first, size_t count,
                       double complex *samples)
{
    const struct input_config *input = &row_desc->config->input;
    unsigned source = (unsigned)(signal->id / config_tunings(row_desc->output));
    const struct sampled_band band = {config_per_signal(&input->frequency, source, 0),
                                      row_desc->input.rate_hz, row_desc->input.format.is_complex,
                                      config_per_signal(&input->inverted, source, 0) != 0};
    long double turns = tune_baseband_hz(band, signal->frequency_hz) / band.rate_hz;
    size_t decimation = row_desc->decimation;
    double *taps = make_taps(decimation);
    double complex *block = memory_new(decimation, sizeof(*block)),
                   step = cexp(-2 * M_PI * I * (double)turns);
    memset(samples, 0, count * sizeof(*samples));
    bool is_whole = first >= TUNER_REACH;
    for (size_t at = 0; at < count + span - 1 && is_whole; at++) {
        uint64_t begin = ((uint64_t)first + at - TUNER_REACH) * decimation;
        is_whole = read_input(traffic, &row_desc->input, signal, begin, decimation, block);
        double complex oscillator = cexp(-2 * M_PI * I * (double)fmodl(turns * begin, 1));
        for (size_t n = 0; n < decimation; n++, oscillator *= step)
            block[n] *= oscillator;
        for (size_t m = at - MIN(at, span - 1); m < MIN(at + 1, count); m++)
            for (size_t n = 0; n < decimation; n++)
                samples[m] += taps[(at - m) * decimation + n] * block[n];
    }
    for (size_t m = 0; m < count; m++)
        samples[m] =
            (band.is_inverted ? conj(samples[m]) : samples[m]) * (band.is_complex ? 1 : M_SQRT2);
    free(block);
    free(taps);
    return is_whole;
}

bool sent_samples(const struct traffic *traffic, const struct row_desc *row_desc, unsigned signal,
                  int64_t first, size_t count, double complex *samples)
{
    const struct signal_info *info = &row_desc->segment.signals[signal];
    return row_desc->decimation > 1
               ? read_tuned(traffic, row_desc, info, first, count, samples)
               : read_input(traffic, &row_desc->input, info, (uint64_t)first, count, samples);
}
