#include "tools/inspect/proposal.h"

#include "base/memory.h"
#include "capture/recording/recording.h"
#include "tools/inspect/rate.h"
#include "tools/inspect/samples.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

struct proposal_builder {
    struct proposal *proposal;
    const struct config_request *request;
    struct flow_group flow_group;
};

/* Rebuilds the proposal's config, and keeps the old one if the new one is invalid. The user's own
 * settings come last, so they override the proposed ones. */
static void rebuild_config(struct proposal_builder *builder)
{
    struct proposal *proposal = builder->proposal;
    struct config_request request = *builder->request;
    const struct text_list user_settings = request.settings;
    request.settings =
        (struct text_list){memory_new(proposal->count + user_settings.count + 1, sizeof(char *))};
    for (size_t i = 0; i < proposal->count + user_settings.count; i++)
        request.settings.items[request.settings.count++] =
            i < proposal->count ? proposal->items[i].setting
                                : user_settings.items[i - proposal->count];
    const struct config *config;
    struct error unused;
    if (config_load(&config, &request, &unused) == 0) {
        config_unref(proposal->config);
        proposal->config = config;
    }
    free(request.settings.items);
}

PRINTF_LIKE(3, 4)
static void propose(struct proposal_builder *builder, bool is_guess, const char *format, ...)
{
    struct proposed *item = &builder->proposal->items[builder->proposal->count++];
    va_list args;
    va_start(args, format);
    vsnprintf(item->setting, sizeof(item->setting), format, args);
    va_end(args);
    item->is_guess = is_guess;
    rebuild_config(builder);
}

const struct protocol_ops *proposal_detect_protocol(struct flow_group flow_group)
{
    static const struct protocol_ops *const known[] = {&protocol_spead, &protocol_vdif,
                                                       &protocol_vita49, &protocol_gnuradio_sized};
    for (size_t kind = 0; kind < COUNT_OF(known); kind++) {
        size_t count = 0;
        for (size_t i = 0; i < flow_group.count; i++)
            count += protocol_whole_bytes(known[kind], flow_group.items[i]->data,
                                          flow_group.items[i]->bytes) > 0;
        if (2 * count > flow_group.count)
            return known[kind];
    }
    return NULL;
}

/* Fills `packet_set` with the first datagrams of the most common size. */
static void select_packets(struct flow_group flow_group, struct packet_set *packet_set)
{
    uint32_t *counts = memory_new(MAX_DATAGRAM + 1, sizeof(*counts));
    packet_set->bytes = packet_set->count = 0;
    for (size_t i = 0; i < flow_group.count; i++)
        if (++counts[flow_group.items[i]->bytes] > counts[packet_set->bytes])
            packet_set->bytes = flow_group.items[i]->bytes;
    free(counts);
    for (size_t i = 0; i < flow_group.count && packet_set->count < HEADER_MAX_PACKETS; i++)
        if (flow_group.items[i]->bytes == packet_set->bytes)
            packet_set->packets[packet_set->count++] = flow_group.items[i]->data;
}

/* Parses the datagrams and returns the context (format, rate and so on) that they state. Refills
 * `packet_set` with the payloads that have the same size as the first one. */
static struct context scan_packets(const struct proposal_builder *builder,
                                   struct packet_set *packet_set)
{
    const struct protocol_ops *protocol = builder->proposal->protocol;
    struct parser parser = {.input = &builder->proposal->config->input};
    struct context context = {0};
    packet_set->count = 0;
    for (size_t i = 0; i < builder->flow_group.count; i++) {
        const struct kept_datagram *datagram = builder->flow_group.items[i];
        struct packet packet = {0};
        size_t bytes = datagram->bytes;
        protocol->parse(&parser, datagram->data,
                        protocol_split(protocol, &parser, datagram->data, &bytes, false), &packet);
        if (packet.kind == PACKET_CONTEXT || (packet.kind == PACKET_DATA && packet.format_code))
            protocol->read_context(&packet, &context);
        if (packet.kind == PACKET_DATA && !packet_set->count)
            packet_set->bytes = packet.bits / 8;
        if (packet.kind == PACKET_DATA && packet.bits / 8 == packet_set->bytes &&
            packet_set->count < HEADER_MAX_PACKETS)
            packet_set->packets[packet_set->count++] = packet.payload;
    }
    return context;
}

static void propose_header(struct proposal_builder *builder)
{
    const struct header_guess *header = &builder->proposal->header;
    propose(builder, true, "input.header.bytes=%zu", header->bytes);
    propose(builder, false, "input.header.counter.offset=%jd", (intmax_t)header->counter.offset);
    propose(builder, true, "input.header.counter.bytes=%jd", (intmax_t)header->counter.bytes);
    propose(builder, false, "input.header.counter.order=%s",
            header->counter.order == ORDER_BIG ? "big" : "little");
    if (header->signal.bytes) {
        propose(builder, true, "input.header.signal.offset=%jd", (intmax_t)header->signal.offset);
        propose(builder, true, "input.header.signal.bytes=1");
    }
}

/* Proposes the counter's unit, scale or shift, such that one step of the counter equals one packet.
 * Returns false if none fits. */
static bool propose_unit(struct proposal_builder *builder, size_t payload_bytes)
{
    const struct input_config *input = &builder->proposal->config->input;
    uint64_t step = builder->proposal->header.step;
    uint64_t samples =
        8 * payload_bytes / format_sample_bits(input->format) / (uint64_t)input->interleave;
    if (!samples)
        return false;
    if (step == 1 || step == samples || step == payload_bytes) {
        propose(builder, false, "input.header.counter.unit=%s",
                step == 1         ? "packets"
                : step == samples ? "samples"
                                  : "bytes");
    } else if (samples % step == 0 && step >= 64) {
        propose(builder, true, "input.header.counter.unit=samples");
        propose(builder, true, "input.%s=%ju",
                samples / step <= 8 && input->interleave == 1 ? "interleave"
                                                              : "header.counter.scale",
                (uintmax_t)(samples / step));
    } else if ((step & (step - 1)) == 0) {
        propose(builder, true, "input.header.counter.shift=%d", __builtin_ctzll(step));
    } else if (step % samples == 0 && (step / samples & (step / samples - 1)) == 0) {
        propose(builder, true, "input.header.counter.unit=samples");
        propose(builder, true, "input.header.counter.shift=%d", __builtin_ctzll(step / samples));
    } else {
        return false;
    }
    return true;
}

static const struct protocol_ops *find_protocol(struct proposal_builder *builder,
                                                const struct source *source,
                                                struct packet_set *packet_set)
{
    const struct config *config = builder->proposal->config;
    const struct protocol_ops *known =
        source->recording ? &protocol_raw : proposal_detect_protocol(builder->flow_group);
    struct protocol_probe probe;
    struct error unused;
    const struct source_caps caps = {source->caps.has_packets,
                                     .described = CONTEXT_RATE | CONTEXT_FORMAT};
    if (protocol_probe_init(&probe, config, caps, &unused) == 0 && probe.n_candidates == 1)
        return protocol_probe_current(&probe);

    select_packets(builder->flow_group, packet_set);
    if (!known && header_guess(packet_set, &builder->proposal->header)) {
        propose_header(builder);
        known = &protocol_counter;
    }
    if (known)
        propose(builder, false, "input.protocol=%s", known->name);
    return known;
}

void proposal_make(struct proposal *proposal, const struct gather_result *gathered,
                   struct flow_group flow_group, const struct config_request *request,
                   const char *filter)
{
    const struct source *source = &gathered->source;
    struct proposal_builder builder = {proposal, request, flow_group};
    struct packet_set *packet_set = memory_new(1, sizeof(*packet_set));
    *proposal = (struct proposal){.config = config_ref(source->config)};
    proposal->protocol = find_protocol(&builder, source, packet_set);
    struct context context =
        proposal->protocol ? scan_packets(&builder, packet_set) : (struct context){0};
    context = source->recording ? source->recording->context : context;
    bool is_usable = proposal->protocol && packet_set->count && packet_set->bytes >= 16;

    if (is_usable && *filter && !source->config->input.filter)
        propose(&builder, false, "input.filter=%s", filter);
    uint64_t step = proposal->header.step;
    if (is_usable && !context.format.bits && !proposal->config->input.format.bits) {
        bool counts_samples = step >= 64 && step <= 2 * packet_set->bytes &&
                              8 * packet_set->bytes % step == 0 && step != packet_set->bytes;
        struct format format = samples_guess(packet_set->packets, packet_set->count,
                                             packet_set->bytes, counts_samples ? step : 0);
        propose(&builder, true, "input.format=%s", format_label(format).text);
    }
    is_usable = is_usable && (!step || propose_unit(&builder, packet_set->bytes));
    if (is_usable && !(context.known & CONTEXT_RATE) && proposal->config->input.sample_rate == 0) {
        double rate_hz = rate_guess(proposal->protocol, &proposal->config->input, &context,
                                    flow_group, source->ops->has_arrival_times);
        if (rate_hz >= 1 && rate_hz <= 1e12)
            propose(&builder, true, "input.sample_rate=%.0f", rate_hz);
    }
    free(packet_set);
    if (!is_usable)
        proposal_free(proposal);
}

void proposal_free(struct proposal *proposal)
{
    config_unref(proposal->config);
    proposal->config = NULL;
}
