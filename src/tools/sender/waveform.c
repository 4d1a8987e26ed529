#include "tools/sender/waveform.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/random.h"
#include "config/channels.h"
#include "engine/sample.h"

#include <complex.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Samples in one period, over all signals. This is long enough that the noise repeats rarely, and
 * short enough to generate without a noticeable delay. */
static const uint64_t period_samples = 1 << 23;

struct encoder {
    struct format format;
    double zero, steps, lowest, highest;
};

static struct encoder make_encoder(struct format format)
{
    double half = ldexp(1, (int)format_value_bits(format) - 1);
    double lowest = format.kind == NUMBER_SIGNED ? -half : 0;
    return (struct encoder){format, format_zero(format), half, lowest, lowest + 2 * half - 1};
}

static uint64_t encode_half_float(double value)
{
    /* Subnormal numbers have the lowest exponent's step, and a carry moves into the exponent. */
    int exponent = MAX(ilogb(value), -14);
    double code = 1024 * (exponent + 14) + rint(ldexp(fabs(value), 10 - exponent));
    return (uint64_t)code | (uint64_t)(value < 0) << 15;
}

static uint64_t encode(const struct encoder *encoder, double value)
{
    uint64_t code = 0;
    if (encoder->format.kind != NUMBER_FLOAT) {
        double level = rint(value * encoder->steps + encoder->zero);
        code = (uint64_t)(int64_t)MIN(MAX(level, encoder->lowest), encoder->highest);
    } else if (encoder->format.bits == 16) {
        code = encode_half_float(value);
    } else if (encoder->format.bits == 32) {
        float single = (float)value;
        uint32_t word;
        memcpy(&word, &single, sizeof(word));
        code = word;
    } else {
        memcpy(&code, &value, sizeof(code));
    }
    return (code & low_bits(format_value_bits(encoder->format))) << encoder->format.valid_shift;
}

static void put_code(struct format format, uint8_t *bytes, uint64_t component, uint64_t code)
{
    uint64_t bit = component * format.bits;
    unsigned skip = (unsigned)(bit % 8), count = (skip + format.bits + 7) / 8;
    code <<= format.big_endian ? 8 * count - skip - format.bits : skip;
    for (unsigned i = 0; i < count; i++)
        bytes[bit / 8 + i] |= (uint8_t)(code >> 8 * (format.big_endian ? count - 1 - i : i));
}

/* Marsaglia's polar method. The real and imaginary parts each have variance 1. */
static double complex gaussian(uint64_t *seed)
{
    for (;;) {
        double x = 2 * random_uniform(seed) - 1, y = 2 * random_uniform(seed) - 1,
               square = x * x + y * y;
        if (square < 1 && square > 0)
            return (x + y * I) * sqrt(-2 * log(square) / square);
    }
}

/* Returns how far a tone lies from the middle of a channel, or NaN if it lies in another. */
static double offset_in_channel(const struct input_config *input, double offset_hz,
                                uint64_t channel)
{
    double width_hz = (double)channels_width_hz(&input->channels, input->sample_rate);
    if (!input->channels.count)
        return offset_hz;
    return rint(offset_hz / width_hz) == (double)channel ? offset_hz - (double)channel * width_hz
                                                         : NAN;
}

/* With channels, `signal` counts each channel of each signal. */
static void fill_signal(const struct waveform *waveform, const struct waveform_request *request,
                        uint64_t signal)
{
    const struct input_config *input = request->input;
    struct sample_layout layout = config_sample_layout(input, input->format);
    struct channels channels = input->channels;
    channels.block = channels.block ? channels.block : (uint32_t)request->packet_samples;
    if (channels.count)
        channels_lay_out(&channels, &layout);
    uint32_t interleave = (uint32_t)input->interleave,
             substream = (uint32_t)(signal / layout.interleave),
             own = (uint32_t)(signal % layout.interleave);
    uint64_t channel =
        (uint64_t)(substream % channels_groups(&channels)) * channels.per_packet + own / interleave;
    own = channels.count ? channels_index(&channels, interleave, own / interleave, own % interleave)
                         : own;
    const struct encoder encoder = make_encoder(layout.format);
    bool is_complex = input->format.is_complex;
    double complex phases[MAX_TONES], steps[MAX_TONES];
    for (unsigned i = 0; i < request->n_tones; i++) {
        double offset_hz = offset_in_channel(input, request->tones[i].offset_hz, channel);
        phases[i] = isnan(offset_hz)
                        ? 0
                        : sqrt(pow(10, request->tones[i].level_db / 10) * (is_complex ? 1 : 2));
        steps[i] =
            isnan(offset_hz) ? 0 : cexp(2 * M_PI * I * (offset_hz / (double)input->sample_rate));
    }
    double deviation = sqrt(pow(10, request->noise_db / 10) / (is_complex ? 2 : 1));
    uint64_t seed = request->seed + (signal << 40);
    uint8_t *bytes = (uint8_t *)waveform_payload(waveform, substream, 0);

    for (uint64_t n = 0; n < waveform->packets * request->packet_samples; n++) {
        double complex value = deviation > 0 ? deviation * gaussian(&seed) : 0;
        for (unsigned i = 0; i < request->n_tones; i++) {
            value += phases[i];
            phases[i] *= steps[i];
        }
        uint64_t index = sample_index(&layout, n, own);
        put_code(input->format, bytes, sample_component(&layout, index, 0),
                 encode(&encoder, creal(value)));
        if (is_complex)
            put_code(input->format, bytes, sample_component(&layout, index, 1),
                     encode(&encoder, cimag(value)));
    }
}

static size_t payload_bytes(const struct waveform_request *request)
{
    return request->packet_samples * config_stride_bits(request->input) / 8;
}

int waveform_make(struct waveform *waveform, struct waveform_request *request, struct error *err)
{
    const struct input_config *input = request->input;
    uint64_t n_signals =
        request->n_substreams * (uint64_t)input->interleave * channels_per_packet(&input->channels);
    /* A multiple of 1000 packets keeps round frequencies exact. */
    uint64_t packets = MAX(1, period_samples / n_signals / request->packet_samples);
    packets = packets >= 1000 ? packets / 1000 * 1000 : packets;
    double step_hz = (double)(input->sample_rate / (packets * request->packet_samples));
    for (unsigned i = 0; i < request->n_tones && request->packets > packets; i++)
        request->tones[i].offset_hz = rint(request->tones[i].offset_hz / step_hz) * step_hz;

    waveform->packets = MIN(packets, request->packets);
    waveform->packet_bytes = payload_bytes(request);
    waveform->size = request->n_substreams * waveform->packets * waveform->packet_bytes;
    waveform->bytes = memory_map(waveform->size);
    if (!waveform->bytes)
        return error_set(err, "no memory for the test signal");
    for (uint64_t signal = 0; signal < n_signals; signal++)
        fill_signal(waveform, request, signal);
    return 0;
}

int waveform_map(struct waveform *waveform, const struct waveform_request *request, int fd,
                 const char *name, struct error *err)
{
    size_t packet_bytes = payload_bytes(request);
    struct stat info;
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) || (size_t)info.st_size < packet_bytes)
        return error_usage(err, "%s is not a file of at least one packet, %zu bytes", name,
                           packet_bytes);
    size_t size = (size_t)info.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return error_set(err, "cannot map %s: %m", name);
    *waveform = (struct waveform){bytes, size, packet_bytes, size / packet_bytes};
    return 0;
}

void waveform_to_big_endian(struct format format, const uint8_t *payload, size_t bytes,
                            uint8_t *out)
{
    struct format big = format;
    big.big_endian = true;
    memset(out, 0, bytes);
    for (uint64_t i = 0; i < 8 * bytes / format.bits; i++)
        put_code(big, out, i, sample_code(format, payload, UINT64_MAX, i));
}

void waveform_free(struct waveform *waveform)
{
    memory_unmap(waveform->bytes, waveform->size);
}
