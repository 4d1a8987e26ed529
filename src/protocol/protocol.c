#include "protocol/protocol.h"

static const struct protocol_ops *const protocols[] = {
    &protocol_vita49,
    &protocol_counter,
    &protocol_raw,
};

static int check_description(const struct config *config, const struct protocol_ops *protocol,
                             struct error *err)
{
    const struct input_config *input = &config->input;
    if (protocol->describes_itself)
        return 0;
    if (!input->format.bits && input->sample_rate == 0)
        return error_usage(err,
                           "%s input does not describe itself: set input.format and "
                           "input.sample_rate (--format, --rate)",
                           protocol->name);
    if (!input->format.bits)
        return error_usage(err, "%s input does not give its format: set input.format (--format)",
                           protocol->name);
    if (input->sample_rate == 0)
        return error_usage(err, "%s input does not give its rate: set input.sample_rate (--rate)",
                           protocol->name);
    if (config->fft.calibration.from_context)
        return config_refuse(config, &config->fft.calibration, err,
                             "%s input has no context packets", protocol->name);
    return 0;
}

int protocol_choose(const struct protocol_ops **out, const struct config *config, bool has_packets,
                    struct error *err)
{
    const struct input_config *input = &config->input;
    const char *names[COUNT_OF(protocols) + 2] = {"auto"};
    for (size_t i = 0; i < COUNT_OF(protocols); i++)
        names[i + 1] = protocols[i]->name;

    struct error reason;
    int choice = config_choose(input->protocol, names, &reason);
    if (choice < 0)
        return config_refuse(config, &input->protocol, err, "%s", reason.text);

    bool has_header = input->header.bytes || input->header.counter.bytes;
    if (choice > 0)
        *out = protocols[choice - 1];
    else if (has_header)
        *out = &protocol_counter;
    else
        *out = has_packets ? &protocol_vita49 : &protocol_raw;

    if (has_header && *out != &protocol_counter)
        return config_refuse(config, &input->protocol, err,
                             "input.header describes protocol counter, not %s", (*out)->name);
    if (!has_packets && *out != &protocol_raw)
        return config_refuse(config, &input->protocol, err,
                             "%s needs packets, but the input is not a pcap or pcapng capture",
                             (*out)->name);
    return (*out)->check(config, err) < 0 ? -1 : check_description(config, *out, err);
}

unsigned protocol_needed_context(const struct config *config)
{
    return (config->input.sample_rate > 0 ? 0 : CONTEXT_RATE) |
           (config->input.format.bits ? 0 : CONTEXT_FORMAT) |
           (config->fft.calibration.from_context ? CONTEXT_REFERENCE : 0);
}
