/* Draws the settings and the packet layout of a random workload. */
#include "engine_driver.h"
#include "unit.h"

#include "base/random.h"

#include <math.h>

static uint32_t below(uint64_t *state, size_t limit)
{
    return (uint32_t)(random_next(state) % limit);
}

#define PICK(state, ...)                                                                           \
    ((const uint32_t[]){__VA_ARGS__})[below(state, COUNT_OF(((const uint32_t[]){__VA_ARGS__})))]

static struct format draw_format(uint64_t *state)
{
    struct format format = {
        .kind = (enum number_kind)PICK(state, NUMBER_SIGNED, NUMBER_SIGNED, NUMBER_UNSIGNED,
                                       NUMBER_FLOAT, NUMBER_VDIF, NUMBER_OFFSET),
        .is_complex = below(state, 2),
    };
    format.bits = format.kind == NUMBER_FLOAT  ? PICK(state, 16, 32, 64)
                  : format.kind == NUMBER_VDIF ? PICK(state, 1, 2, 4, 8, 16)
                  : below(state, 2)            ? PICK(state, 8, 8, 16, 16, 24, 32)
                                               : 1 + below(state, 16);
    format.big_endian = format.bits != 8 && format.kind != NUMBER_VDIF && below(state, 2);
    if (format.kind != NUMBER_FLOAT && below(state, 4) == 0) {
        format.valid_bits = 1 + below(state, format.bits);
        format.valid_shift = below(state, format.bits - format.valid_bits + 1);
    }
    return format;
}

static void draw_segment(struct segment *segment, struct signal_info *signals, uint64_t *state)
{
    *segment = (struct segment){.format = draw_format(state),
                                .rate_hz = 1e6L + below(state, 1000) / 7.0L,
                                .signals = signals};
    segment->interleave = PICK(state, 1, 1, 2, 3);
    segment->interleave_run = segment->interleave > 1 ? PICK(state, 1, 1, 4, 50) : 1;
    segment->n_substreams = PICK(state, 1, 1, 2);
    segment->iq_run = segment->format.is_complex ? PICK(state, 1, 1, 1, 1, 2, 5) : 1;
    segment->swap_iq = segment->format.is_complex && below(state, 4) == 0;
    segment->n_signals = segment->n_substreams * segment->interleave;
    for (unsigned i = 0; i < segment->n_signals; i++) {
        unsigned reversed = segment->n_signals - 1 - i;
        segment->signals[i] =
            (struct signal_info){i, reversed / segment->interleave, reversed % segment->interleave,
                                 .inverted = below(state, 4) == 0};
    }
}

static void draw_output(char *text, size_t size, const struct segment *segment, uint32_t fft_size,
                        bool detrends, bool is_framed, uint64_t *state)
{
    text_append(text, size, "{ path = \"null:%zu\"; ", strlen(text));
    if (below(state, 3) == 0)
        text_append(text, size, "band = [-%u, %u]; ", 1 + below(state, 500000),
                    1 + below(state, 500000));
    unsigned n_signals = segment->n_signals;
    if (n_signals > 1 && below(state, 4) == 0) {
        n_signals = 1 + below(state, 2);
        text_append(text, size, "signals = [1%s]; ", n_signals > 1 ? ", 0" : "");
    }
    if (below(state, 4) == 0) {
        fft_size = is_framed ? 16 : PICK(state, 16, 100, 512);
        text_append(text, size, "fft = { size = %u; overlap = 0; %s}; ", fft_size,
                    is_framed ? "taps = 1; length = 15; " : "");
    }
    if (below(state, 4) == 0) {
        static const char *const formats[] = {"", "format = \"ci8\";",
                                              "format = \"ci16_le\"; gain_db = -3;"};
        text_append(text, size, "products = [\"complex\"%s]; %s }",
                    below(state, 3) ? "" : ", \"power\"", formats[below(state, COUNT_OF(formats))]);
        return;
    }
    /* A few coarse samples often cancel exactly. Whether a rounding error is left of them then
     * decides the kurtosis. */
    bool is_noisy =
        format_value_bits(segment->format) >= 4 && fft_size >= 32 && !detrends && !is_framed;
    const struct {
        const char *name;
        bool is_possible;
    } extras[] = {{"max", true},
                  {"min", is_noisy},
                  {"kurtosis", is_noisy},
                  {"cross", n_signals > 1},
                  {"stokes", n_signals == 2}};
    text_append(text, size, "average = %u; ", PICK(state, 2, 3, 7, 40, 300, 5000));
    if (below(state, 3) == 0)
        text_append(text, size, "threshold_db = %f; products = [\"occupancy\"",
                    10 * log10(0.4567 / fft_size));
    else
        text_append(text, size, "products = [\"power\"");
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        if (below(state, 2) && extras[i].is_possible)
            text_append(text, size, ", \"%s\"", extras[i].name);
    text_append(text, size, "]; }");
}

static void draw_tuned_output(char *text, size_t size, uint64_t *state)
{
    static const char *const kinds[] = {"products = [\"iq\"];",
                                        "products = [\"iq\", \"power\"]; format = \"ci16_le\";",
                                        "products = [\"power\", \"max\"]; average = 7;"};
    text_append(text, size,
                "{ path = \"%zu.npy\"; %s fft = { size = 100; length = 90; taps = 1; hop = %u; }; "
                "tune = { frequency = [%u.5, -%u, 0]; decimate = %u; }; }",
                strlen(text), kinds[below(state, COUNT_OF(kinds))], PICK(state, 70, 100),
                below(state, 500000), below(state, 500000), PICK(state, 2, 3, 4, 7, 16, 32));
}

static void load_config(struct workload *workload, char *input, char *fft, char *outputs)
{
    text_append(workload->settings, sizeof(workload->settings), "%s %s %s", input, fft, outputs);
    char *settings[] = {input, fft, outputs};
    struct config_request request = {.settings = {settings, COUNT_OF(settings)}};
    struct error err;
    if (config_load(&workload->config, &request, &err) < 0)
        fail_msg("%s: %s", workload->settings, err.text);
}

/* Makes each substream a group of the channels of the same signals, in a packet for each block. */
static void draw_channels(struct workload *workload, uint64_t *state)
{
    static const struct channel_order orders[] = {
        {3, {{AXIS_TIME}, {AXIS_CHANNEL}, {AXIS_SIGNAL}}},
        {3, {{AXIS_CHANNEL}, {AXIS_TIME}, {AXIS_SIGNAL}}},
        {3, {{AXIS_SIGNAL}, {AXIS_CHANNEL}, {AXIS_TIME}}},
        {4, {{AXIS_TIME}, {AXIS_SIGNAL}, {AXIS_CHANNEL}, {AXIS_TIME, 4}}}};
    struct segment *segment = &workload->segment;
    struct channels *channels = &segment->channels;
    uint32_t per_packet = PICK(state, 1, 3, 8, 40), size = PICK(state, 1, 1, 4, 32, 100, 256);
    *channels = (struct channels){per_packet * segment->n_substreams, per_packet,
                                  PICK(state, 8, 16, 24), orders[below(state, COUNT_OF(orders))],
                                  (double)segment->rate_hz * (below(state, 2) ? 1 : -1)};
    if (size % 4 == 0 && below(state, 3) == 0)
        channels->width_hz /= 2;
    segment->iq_run = segment->interleave_run = 1;
    segment->n_signals = segment->interleave;
    segment->n_groups = segment->n_substreams;
    for (unsigned i = 0; i < segment->n_signals; i++)
        segment->signals[i] = (struct signal_info){i, 0, i, .inverted = below(state, 4) == 0};
    for (unsigned i = 0; i < segment->n_groups; i++)
        segment->signals[segment->n_signals + i] =
            (struct signal_info){0, i, .first_channel = (int32_t)(i * per_packet)};

    char input[96] = "", fft[192] = "", outputs[1024] = "outputs=(";
    text_append(input, sizeof(input), "input={ channels = { count = %u; per_packet = %u; }; }",
                channels->count, per_packet);
    text_append(fft, sizeof(fft), "fft={ size = %u; taps = %u; max_missing = %s; }", size,
                size > 1 ? PICK(state, 1, 1, 4) : 1, below(state, 3) ? "0" : "0.4");
    for (uint32_t left = 1 + below(state, 3); left-- > 0;) {
        draw_output(outputs, sizeof(outputs), segment, size, false, false, state);
        text_append(outputs, sizeof(outputs), left ? ", " : ")");
    }
    load_config(workload, input, fft, outputs);
}

static void draw_config(struct workload *workload, uint64_t *state)
{
    static const char *const windows[] = {"rect", "hann", "hamming", "blackmanharris", "flattop"};
    const struct segment *segment = &workload->segment;
    uint32_t size =
        below(state, 4) ? 8U << below(state, 11) : PICK(state, 10, 250, 768, 1018, 6000);
    /* Every third workload is of the kind that the fused kernel sums by itself. */
    bool is_plain = workload->seed % 3 == 2;
    size = is_plain ? (segment->format.is_complex ? 256U : 512U) << below(state, 6) : size;
    uint32_t taps = size > 1024 ? PICK(state, 1, 1, 3) : PICK(state, 1, 1, 1, 2, 7, 16, 19);
    uint32_t hop = PICK(state, size, size, size / 2, size / 3 + 1, size + 5);
    uint32_t length = taps == 1 && below(state, 5) == 0 ? size / 2 + below(state, size / 2) : 0;
    uint32_t record =
        below(state, 5) == 0 ? MAX(taps * size, 15) + below(state, 3 * (size_t)size) : 0;
    char input[96] = "input={ ", fft[192] = "", outputs[1024] = "outputs=(";
    text_append(input, sizeof(input), record ? "record_samples = %u; }" : "}", record);
    text_append(fft, sizeof(fft), "fft={ size = %u; taps = %u; hop = %u; window = \"%s\"; ", size,
                taps, hop, windows[below(state, COUNT_OF(windows))]);
    if (length)
        text_append(fft, sizeof(fft), "length = %u; ", length);
    bool detrends = below(state, 4) == 0;
    if (detrends)
        text_append(fft, sizeof(fft), "detrend = \"constant\"; ");
    text_append(fft, sizeof(fft), "max_missing = %s; }", below(state, 3) ? "0" : "0.4");
    if (is_plain)
        text_append(outputs, sizeof(outputs),
                    "{ path = \"null:\"; average = %u; band = [-%u, 500000]; })",
                    PICK(state, 4, 7, 40, 5000), PICK(state, 500000, 500000, 1234));
    for (uint32_t left = is_plain ? 0 : 1 + below(state, 3); left-- > 0;) {
        if (!record && below(state, 4) == 0)
            draw_tuned_output(outputs, sizeof(outputs), state);
        else
            draw_output(outputs, sizeof(outputs), segment, size, detrends, length || record, state);
        text_append(outputs, sizeof(outputs), left ? ", " : ")");
    }
    load_config(workload, input, fft, outputs);
}

void workload_draw(struct workload *workload, uint64_t seed)
{
    uint64_t state = seed;
    *workload = (struct workload){.seed = seed};
    struct segment *segment = &workload->segment;
    draw_segment(segment, workload->signals, &state);
    (seed % 4 == 1 && segment->format.is_complex ? draw_channels : draw_config)(workload, &state);

    /* A packet holds whole samples or whole bytes, and need not hold both. */
    uint32_t stride_bits = (uint32_t)segment_stride_bits(segment);
    bool has_whole_samples = below(&state, 2) || segment->format.kind == NUMBER_FLOAT;
    uint32_t unit_bits = has_whole_samples ? stride_bits : 8;
    uint32_t bytes = below(&state, 2) ? 64U << below(&state, 8) : 50 + below(&state, 9000);
    workload->packet_bits = segment->channels.count ? segment->channels.block * stride_bits
                                                    : MAX(8 * bytes / unit_bits, 1) * unit_bits;
    workload->header_bytes = PICK(&state, 0, 0, 16, 28, 3);
    workload->has_non_finite = segment->format.kind == NUMBER_FLOAT && below(&state, 2);
    workload->loss = below(&state, 2) ? 0 : 0.05;
    int64_t samples = MAX(
        (1 << 17) / segment->n_signals / MAX(segment->channels.count, 1),
        3 * MAX(config_frame_samples(&workload->config->fft), 512 * workload->config->fft.taps));
    samples += workload->config->input.record_samples;
    workload->n_packets = (uint32_t)(samples * stride_bits / workload->packet_bits) + 1;
    segment->reach_bits = (int64_t)workload->n_packets * workload->packet_bits;
    text_append(workload->settings, sizeof(workload->settings), ", %u x %u-bit packets of %s",
                segment->n_substreams, workload->packet_bits, format_label(segment->format).text);
}

void workload_free(struct workload *workload)
{
    config_unref(workload->config);
}
