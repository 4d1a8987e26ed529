#include "protocol/probe.h"

#include <strings.h>

static const struct {
    const char *name;
    const struct protocol_ops *candidates[MAX_CANDIDATES];
} options[] = {
    {"auto", {&protocol_spead, &protocol_vdif, &protocol_vita49}},
    {"vita49", {&protocol_vita49}},
    {"vdif", {&protocol_vdif}},
    {"spead", {&protocol_spead}},
    {"gnuradio", {&protocol_gnuradio_sized, &protocol_gnuradio_numbered, &protocol_gnuradio_bare}},
    {"counter", {&protocol_counter}},
    {"raw", {&protocol_raw}},
};

bool protocol_is_per_source(const struct input_config *input)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (strcasecmp(input->protocol, options[i].name) == 0 &&
            options[i].candidates[0]->counting(input).per_source)
            return true;
    return input->header.signal_is_source;
}

bool protocol_may_be_headerless(const struct input_config *input)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        for (size_t j = 0; j < MAX_CANDIDATES && options[i].candidates[j]; j++)
            if (strcasecmp(input->protocol, options[i].name) == 0 &&
                options[i].candidates[j]->counting(input).local)
                return true;
    return false;
}

int protocol_check_config(const struct protocol_ops *protocol, const struct config *config,
                          unsigned described, struct error *err)
{
    unsigned missing = protocol_needed_context(config) & ~(protocol->context_fields | described);
    const char *what = described ? "this" : protocol->name;
    if (protocol->check(config, err) < 0)
        return -1;
    if (config->input.record_samples && protocol != &protocol_counter && protocol != &protocol_raw)
        return config_refuse(config, &config->input.record_samples, err,
                             "is for protocols counter and raw, not %s", protocol->name);
    if (config->input.channel_starts > 1 && protocol != &protocol_counter &&
        protocol != &protocol_spead)
        return config_refuse(
            config, &config->input.channel_keys.per_packet, err,
            "%s input does not say which channels it has, so it must hold them all",
            protocol->name);
    if (missing & CONTEXT_FORMAT && missing & CONTEXT_RATE)
        return error_usage(err,
                           "%s input does not describe itself: set input.format and "
                           "input.sample_rate (--format, --rate), or ask `wirefft inspect`",
                           what);
    if (missing & CONTEXT_FORMAT)
        return error_usage(err, "%s input does not give its format: set input.format (--format)",
                           what);
    if (missing & CONTEXT_RATE)
        return error_usage(err, "%s input does not give its rate: set input.sample_rate (--rate)",
                           what);
    if (missing)
        return config_refuse(config, &config->fft.calibration, err,
                             "%s input has no context packets", what);
    return 0;
}

int protocol_probe_init(struct protocol_probe *probe, const struct config *config,
                        struct source_caps caps, struct error *err)
{
    const struct input_config *input = &config->input;
    const char *names[COUNT_OF(options) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        names[i] = options[i].name;
    struct error reason;
    int option = config_parse_choice(input->protocol, names, &reason);
    if (option < 0)
        return config_refuse(config, &input->protocol, err, "%s", reason.text);

    bool has_header = input->header.bytes || input->header.counter.bytes || input->header.trailer ||
                      input->header.n_matches || input->header.n_fields ||
                      input->header.seconds.bytes || input->header.time.bytes ||
                      input->header.channel.bytes || input->packet_bytes;
    *probe = (struct protocol_probe){.n_candidates = 1};
    if (option == 0 && (has_header || caps.protocol || !caps.has_packets))
        probe->candidates[0] = has_header      ? &protocol_counter
                               : caps.protocol ? caps.protocol
                                               : &protocol_raw;
    else
        for (unsigned i = 0; i < MAX_CANDIDATES && options[option].candidates[i]; i++) {
            probe->candidates[i] = options[option].candidates[i];
            probe->n_candidates = i + 1;
        }

    const struct protocol_ops *current = protocol_probe_current(probe);
    if (has_header && current != &protocol_counter)
        return config_refuse(config, &input->protocol, err,
                             "input.%s describes protocol counter, not %s",
                             input->packet_bytes ? "packet_bytes" : "header", current->name);
    if (!caps.has_packets && current != &protocol_raw)
        return config_refuse(
            config, &input->protocol, err,
            "%s needs packets, but the input is not a pcap or pcapng capture%s", current->name,
            has_header ? "; if it holds them back to back, set input.packet_bytes" : "");
    if (probe->n_candidates == 1)
        atomic_store(&probe->chosen, 1);
    else if (caps.may_be_samples)
        probe->candidates[probe->n_candidates] = &protocol_raw;
    /* With "auto", the config is checked once the protocol is detected. Other candidates are
     * variants of one protocol, so check against the first, which requires the least. */
    return option == 0 && probe->n_candidates > 1
               ? 0
               : protocol_check_config(probe->candidates[0], config, caps.described, err);
}

bool protocol_probe_tell(struct protocol_probe *probe, bool has_packets)
{
    unsigned before = 0, told = has_packets ? 2 : 1;
    if (!atomic_compare_exchange_strong(&probe->told, &before, told) && before != told)
        return false;
    if (!has_packets && probe->candidates[probe->n_candidates])
        atomic_store(&probe->chosen, probe->n_candidates + 1);
    return true;
}
