#include "analysis/levels.h"
#include "engine/sample.h"

/* The sample time between measurements, and each one's weight in the exponential moving average. */
static const double period_s = 0.02, smoothing = 1.0 / 16;

enum {
    MAX_SAMPLES = 1024,
    /* The shortest period for a file. A file is read far faster than real time, so measuring every
     * period_s would slow it down. */
    FILE_PERIOD_SAMPLES = 1 << 22,
};

void levels_begin(struct levels *levels, const struct segment *segment, bool is_live)
{
    double samples = fmax(period_s * (double)segment->rate_hz, is_live ? 0 : FILE_PERIOD_SAMPLES);
    levels->period_bits = (int64_t)samples * segment_stride_bits(segment);
    levels->n_signals = segment->n_signals;
    for (unsigned i = 0; i < segment->n_signals; i++)
        levels->signals[i] = (struct level){segment->signals[i].id, NAN, NAN};
    memset(levels->due, 0, sizeof(levels->due));
}

/* Takes `n_samples` of each of the payload's channels, or of as many as make enough. */
static struct level measure(const struct segment *segment, const struct sample_layout *layout,
                            uint32_t signal, const uint8_t *payload, uint64_t n_samples)
{
    struct format format = layout->format;
    uint32_t n_channels = channels_per_packet(&segment->channels);
    uint64_t count = MIN(n_samples * n_channels, MAX_SAMPLES), step = MAX(n_channels / count, 1);
    unsigned parts = format.is_complex ? 2 : 1;
    uint64_t clipped = 0;
    double scale = format_scale(format), sum = 0;
    /* With 1 or 2 bits the extreme codes occur normally, so they do not count as clipping. */
    double limit = format.kind == NUMBER_FLOAT     ? 1
                   : format_value_bits(format) < 3 ? INFINITY
                                                   : 1 - scale;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t n = i * step / n_channels;
        uint32_t interleave_index = segment->channels.count
                                        ? channels_index(&segment->channels, segment->interleave,
                                                         (uint32_t)(i * step % n_channels), signal)
                                        : signal;
        for (unsigned part = 0; part < parts; part++) {
            uint64_t component =
                sample_component(layout, sample_index(layout, n, interleave_index), part);
            double value =
                scale * sample_value(format, sample_code(format, payload, UINT64_MAX, component));
            value = isfinite(value) ? value : 0;
            sum += value * value;
            clipped += value >= limit || value < -limit;
        }
    }
    return (struct level){0, sum / (double)count, (double)clipped / (double)(parts * count)};
}

static void update_mean(double *mean, double value)
{
    *mean = isfinite(*mean) ? *mean + smoothing * (value - *mean) : value;
}

void levels_measure(struct levels *levels, const struct segment *segment, unsigned substream,
                    int64_t position, const uint8_t *payload, uint32_t bits)
{
    const struct sample_layout layout = segment_layout(segment);
    int64_t n_samples = MIN(segment_samples_in(segment, bits), MAX_SAMPLES);
    if (position % segment_group_bits(segment) || !n_samples)
        return;
    levels->due[substream] = position + levels->period_bits;
    for (unsigned i = 0; i < levels->n_signals; i++) {
        if (segment->signals[i].substream != substream)
            continue;
        struct level now = measure(segment, &layout, segment->signals[i].interleave_index, payload,
                                   (uint64_t)n_samples);
        update_mean(&levels->signals[i].power, now.power);
        update_mean(&levels->signals[i].clipped, now.clipped);
    }
}
