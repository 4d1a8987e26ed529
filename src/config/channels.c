#include "config/channels.h"

#include "config/key_origin.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_FFT_SIZE = 8, /* without channels */
    MAX_PAYLOAD_SIGNALS = 1 << 20,
};

static const char *const axis_names[] = {"time", "channel", "signal", NULL};

static int parse_axis(const char *text, struct axis *axis, struct error *err)
{
    char name[32] = "", *end;
    const char *colon = text + strcspn(text, ":");
    text_append(name, sizeof(name), "%.*s", (int)(colon - text), text);
    int kind = config_parse_choice(name, axis_names, err);
    if (kind < 0)
        return -1;
    long run = *colon ? strtol(colon + 1, &end, 10) : 0;
    if (*colon && (run < 1 || run > MAX_DATAGRAM || *end))
        return error_usage(err, "\"%s\" needs a run of 1 to %d after its colon", text,
                           MAX_DATAGRAM);
    *axis = (struct axis){(uint32_t)kind, (uint32_t)run};
    return 0;
}

static int parse_order(const struct text_list *texts, struct channel_order *order,
                       struct error *err)
{
    unsigned n_named[AXIS_KINDS] = {0};
    *order = texts->count ? (struct channel_order){0} : CHANNELS_USUAL_ORDER;
    for (size_t i = 0; i < texts->count; i++) {
        struct axis axis;
        if (parse_axis(texts->items[i], &axis, err) < 0)
            return -1;
        if (n_named[axis.kind]++ != (axis.run > 0))
            return error_usage(
                err,
                "\"%s\" is out of place: name each axis once, and perhaps again further "
                "on with its run, as in \"signal:2\"",
                texts->items[i]);
        order->axes[order->count++] = axis;
    }
    for (enum axis_kind kind = 0; kind < AXIS_KINDS && texts->count; kind++)
        if (!n_named[kind])
            return error_usage(err,
                               "lacks \"%s\"; name time, channel and signal, the slowest first",
                               axis_names[kind]);
    return 0;
}

void channels_apply_defaults(struct config *config)
{
    struct input_config *input = &config->input;
    const struct channels_config *given = &input->channel_keys;
    struct channels *channels = &input->channels;
    struct error checked_later;
    *channels = (struct channels){(uint32_t)given->count,
                                  (uint32_t)(given->per_packet ? given->per_packet : given->count),
                                  .width_hz = (double)given->width};
    parse_order(&given->order, &channels->order, &checked_later);
    channels->block = channels_natural_block(&channels->order);
    bool has_groups = channels->per_packet != channels->count || input->header.channel.bytes ||
                      input->header.channel_first;
    input->channel_starts =
        channels->count && has_groups ? channels->count + channels->per_packet - 1 : 1;
    input->is_channelised |= channels->count > 0;
    if (!input->is_channelised || config_is_set(config, &config->fft.size))
        return;
    config->fft.size = 1;
    for (struct output_config *output = config->outputs;
         output < config->outputs + config->n_outputs; output++)
        if (!config_is_set(config, &output->fft.size))
            output->fft.size = 1;
    if (!config_is_set(config, &config->detect.rows.fft.size))
        config->detect.rows.fft.size = 1;
}

static int check_conflicts(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    const void *key = input->record_samples       ? (const void *)&input->record_samples
                      : input->iq_run > 1         ? (const void *)&input->iq_run
                      : input->interleave_run > 1 ? (const void *)&input->interleave_run
                      : config->snapshot.path     ? &config->snapshot.path
                                                  : NULL;
    if (key)
        return config_refuse(config, key, err, "does not work on channelised input%s",
                             key == &input->interleave_run ? "; input.channels.order gives the runs"
                                                           : "");
    if (input->format.bits && !input->format.is_complex)
        return config_refuse(config, &input->format, err, "the samples of channels are complex");
    return 0;
}

int channels_check_input(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    const struct channels_config *given = &input->channel_keys;
    struct channel_order order;
    if (parse_order(&given->order, &order, err) < 0)
        return config_prefix_error(config, &given->order, err);
    if (config_is_set(config, &given->width) && given->width == 0)
        return config_refuse(config, &given->width, err, "must not be 0");
    if (!given->count && (given->per_packet || config_has_group(config, "input.header.channel")))
        return config_refuse(config, &given->count, err, "must be set: the channels of one signal");
    if (!given->count)
        return input->is_channelised ? check_conflicts(config, err) : 0;
    if (input->channels.per_packet % channels_run(&order, AXIS_CHANNEL) ||
        input->interleave % channels_run(&order, AXIS_SIGNAL))
        return config_refuse(config, &given->order, err,
                             "its runs must divide a packet's %u channels and %" PRId64
                             " signals (input.interleave)",
                             input->channels.per_packet, input->interleave);
    if (input->channels.per_packet * input->interleave > MAX_PAYLOAD_SIGNALS)
        return config_refuse(config, &input->interleave, err,
                             "times a packet's channels is more than %d", MAX_PAYLOAD_SIGNALS);
    if (channels_groups(&input->channels) > MAX_SUBSTREAMS)
        return config_refuse(
            config, &given->per_packet, err,
            "makes more than %d groups of channels; take fewer with input.channels.count",
            MAX_SUBSTREAMS);
    return check_conflicts(config, err);
}

int channels_check_output(const struct config *config, const struct output_config *output,
                          bool is_channelised, struct error *err)
{
    const struct fft_config *fft = &output->fft;
    if (!is_channelised)
        return fft->size >= MIN_FFT_SIZE || fft->is_bare
                   ? 0
                   : config_refuse(config, key_origin_in_fft(config, fft, &fft->size), err,
                                   "%" PRId64
                                   " is below %d, the least unless the input is channelised",
                                   fft->size, MIN_FFT_SIZE);
    if (output->tune.frequency.count)
        return config_refuse(
            config, &output->tune.frequency, err,
            "tune does not work on channelised input; zoom with fft.size and band");
    if (output->products & PRODUCT_BIT(PRODUCT_IQ))
        return config_refuse(
            config, &output->products, err,
            "iq does not work on channelised input; complex gives each channel's samples");
    if (fft->size == 1 && fft->taps > 1)
        return config_refuse(config, key_origin_in_fft(config, fft, &fft->taps), err,
                             "needs an fft.size above 1, which splits each channel");
    if (fft->size == 1 && fft->detrend != DETREND_NONE)
        return config_refuse(config, key_origin_in_fft(config, fft, &fft->detrend), err,
                             "would leave nothing of a frame of one sample; set fft.size");
    return 0;
}

int channels_settle(struct config *config, bool is_recorded, struct error *err)
{
    struct input_config *input = &config->input;
    if (is_recorded && !input->is_channelised) {
        input->is_channelised = true;
        channels_apply_defaults(config);
        if (channels_check_input(config, err) < 0)
            return -1;
    }
    if (!input->is_channelised && config_has_group(config, "input.channels"))
        return config_refuse(config, &input->channel_keys.count, err,
                             "must be set: the channels of one signal");
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (channels_check_output(config, &config->outputs[i], input->is_channelised, err) < 0)
            return -1;
    return 0;
}
