#include "tools/inspect/analyse.h"

#include "base/json.h"
#include "base/memory.h"
#include "capture/recording/recording.h"
#include "tools/inspect/board.h"
#include "tools/inspect/examine.h"
#include "tools/inspect/rate.h"
#include "tools/inspect/samples.h"

#include <stdlib.h>

enum {
    MIN_PAYLOAD_BYTES = 16
};

const struct protocol_ops *analyse_protocol(struct flow_group flow_group)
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

/* Parses the datagrams and returns the context (format, rate and so on) that they state. Sets
 * `payloads` to those of the first one's size and signal id. The caller frees their `items`. */
static struct context scan_packets(const struct proposal *proposal, struct flow_group flow_group,
                                   struct payloads *payloads)
{
    const struct protocol_ops *protocol = proposal->protocol;
    const uint8_t **items = memory_new(flow_group.count + 1, sizeof(*items));
    struct parser parser = {.input = &proposal->config->input};
    struct context context = {0};
    uint32_t substream = 0;
    *payloads = (struct payloads){items};
    for (size_t i = 0; i < flow_group.count; i++) {
        const struct kept_datagram *datagram = flow_group.items[i];
        struct packet packet = {0};
        size_t bytes = datagram->bytes;
        protocol->parse(&parser, datagram->data,
                        protocol_split(protocol, &parser, datagram->data, &bytes, false), &packet);
        if (packet.kind == PACKET_CONTEXT || (packet.kind == PACKET_DATA && packet.format_code))
            protocol->read_context(&packet, &context);
        if (packet.kind == PACKET_DATA && !payloads->count) {
            payloads->bytes = packet.bits / 8;
            substream = packet.substream;
        }
        if (packet.kind == PACKET_DATA && packet.bits / 8 == payloads->bytes &&
            packet.substream == substream)
            items[payloads->count++] = packet.payload;
    }
    return context;
}

static const struct protocol_ops *find_protocol(struct proposal *proposal,
                                                const struct source *source,
                                                struct flow_group flow_group,
                                                const struct protocol_ops *known)
{
    struct protocol_probe probe;
    struct error unused;
    const struct source_caps caps = {source->caps.has_packets,
                                     .described = CONTEXT_RATE | CONTEXT_FORMAT};
    if (protocol_probe_init(&probe, proposal->config, caps, &unused) == 0 &&
        probe.n_candidates == 1)
        return protocol_probe_current(&probe);
    if (!known && board_propose(proposal, flow_group, source->ops->has_arrival_times))
        known = &protocol_counter;
    if (known)
        proposal_set(proposal, false, "input.protocol", "%s", known->name);
    return known;
}

static void propose_format(struct proposal *proposal, struct payloads payloads)
{
    struct edge_guess guesses[2];
    edges_guess(payloads, &(struct edge_hints){.is_big_endian = proposal->protocol->is_big_endian},
                guesses);
    if (guesses->format.bits)
        samples_propose(proposal, payloads, guesses, 0);
}

/* Returns whether the flow can then be received. */
static bool propose_as(struct proposal *proposal, const struct source *source,
                       struct flow_group flow_group, const char *filter,
                       const struct protocol_ops *known)
{
    struct payloads payloads = {0};
    proposal->protocol = find_protocol(proposal, source, flow_group, known);
    struct context context =
        proposal->protocol ? scan_packets(proposal, flow_group, &payloads) : (struct context){0};
    context = source->recording ? source->recording->context : context;
    bool is_usable = payloads.count && payloads.bytes >= MIN_PAYLOAD_BYTES;
    if (is_usable && *filter)
        proposal_set(proposal, false, "input.filter", "%s", filter);
    if (is_usable && !context.format.bits && !proposal->config->input.format.bits)
        propose_format(proposal, payloads);
    if (is_usable && !(context.known & CONTEXT_RATE) && proposal->config->input.sample_rate == 0)
        rate_propose(proposal, &context, flow_group, source->ops->has_arrival_times);
    if (is_usable && proposal->protocol == &protocol_counter)
        proposal_ask(
            proposal, "input.frequency",
            "To which frequency is the receiver tuned? Until frequency is set, it is 0 Hz.");
    free((void *)payloads.items);
    if (proposal->protocol)
        json_object_set_new(
            proposal->flow, "protocol",
            json_string(source->recording ? source->recording->kind : proposal->protocol->name));
    if (is_usable)
        examine_flow(proposal, source, flow_group, proposal->flow);
    double loss = json_number_at(proposal->flow, "loss");
    if (proposal->protocol == &protocol_counter && loss > 0.02)
        proposal_ask(proposal, "input.header.counter.bytes",
                     "Were %.2g%% of the samples really lost? If not, header.counter is wrong.",
                     100 * loss);
    return is_usable && !json_object_get(proposal->flow, "problem");
}

bool analyse_flow(struct proposal *proposal, const struct source *source,
                  struct flow_group flow_group, const char *filter)
{
    const struct protocol_ops *known =
        source->recording ? &protocol_raw : analyse_protocol(flow_group);
    json_t *flow = proposal->flow, *second = json_deep_copy(flow);
    bool is_usable = propose_as(proposal, source, flow_group, filter, known);
    /* A home-made header may have a length just where a known protocol does. */
    if (!is_usable && known && !source->recording &&
        json_object_get(json_object_get(flow, "guesses"), "input.format")) {
        proposal_free(proposal);
        proposal_begin(proposal, source->config, proposal->request, second);
        is_usable = propose_as(proposal, source, flow_group, filter, NULL);
    }
    if (is_usable && proposal->flow == second) {
        json_object_clear(flow);
        json_object_update(flow, second);
    }
    proposal->flow = flow;
    json_decref(second);
    return is_usable;
}
