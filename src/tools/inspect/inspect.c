#include "tools/inspect/inspect.h"

#include "base/json.h"
#include "base/memory.h"
#include "tools/inspect/analyse.h"
#include "tools/inspect/print.h"

#include <arpa/inet.h>
#include <stdlib.h>

/* Only this many of the busiest flows are analysed. The rest are just listed. */
enum {
    MAX_ANALYSED_FLOWS = 64
};

struct inspection {
    const struct config_request *request;
    const struct gather_result *gathered;

    bool is_spead[MAX_FLOWS];
    struct proposal best; /* for the busiest flow that can be run */
    json_t *best_flow;
};

static struct label label_address(const struct flow *flow, const uint8_t *address)
{
    struct label label;
    inet_ntop(flow->is_ipv6 ? AF_INET6 : AF_INET, address, label.text, sizeof(label.text));
    return label;
}

/* Returns the kept datagrams of a flow. All SPEAD flows form one group, since each carries part of
 * a signal. The caller frees `items`. */
static struct flow_group make_flow_group(const struct inspection *inspection, unsigned flow)
{
    const struct gather_result *gathered = inspection->gathered;
    struct flow_group flow_group = {memory_new(gathered->n_kept + 1, sizeof(void *))};
    for (const struct kept_datagram *kept = gathered->kept;
         kept < gathered->kept + gathered->n_kept; kept++)
        if (kept->flow == flow || (inspection->is_spead[flow] && inspection->is_spead[kept->flow]))
            flow_group.items[flow_group.count++] = kept;
    return flow_group;
}

static json_t *list_flow(const struct gather_result *gathered, const struct flow_record *record)
{
    const struct flow *flow = &record->flow;
    json_t *object =
        json_pack("{so ss}", "destination",
                  gathered->is_captured
                      ? json_sprintf(flow->is_ipv6 ? "[%s]:%u" : "%s:%u",
                                     label_address(flow, flow->destination).text, flow->port)
                      : json_text(gathered->source.name),
                  "protocol", "unknown");
    if (gathered->is_captured)
        json_object_set_new(object, "source", json_string(label_address(flow, flow->source).text));
    if (!gathered->source.recording)
        json_object_update_new(object,
                               json_pack("{sI s{sI sI}}", "packets", (json_int_t)record->datagrams,
                                         "packet_bytes", "min", (json_int_t)record->smallest, "max",
                                         (json_int_t)record->largest));
    /* N packets span only N - 1 intervals, so leave one packet's bytes out of the rate. */
    double seconds = (double)(record->last_ns - record->first_ns) * 1e-9;
    if (gathered->source.ops->has_arrival_times && seconds > 0)
        json_object_set_new(
            object, "bits_per_s",
            json_real(8 * (double)record->bytes * (1 - 1 / (double)record->datagrams) / seconds));
    return object;
}

static void inspect_flow(struct inspection *inspection, unsigned index, json_t *flow)
{
    const struct gather_result *gathered = inspection->gathered;
    const struct flow *endpoints = &gathered->flows[index].flow;
    char filter[192] = "";
    if (gathered->n_flows > 1 && !inspection->is_spead[index])
        text_append(filter, sizeof(filter), "src host %s and dst host %s and udp dst port %u",
                    label_address(endpoints, endpoints->source).text,
                    label_address(endpoints, endpoints->destination).text, endpoints->port);

    struct flow_group flow_group = make_flow_group(inspection, index);
    struct proposal proposal;
    proposal_begin(&proposal, gathered->source.config, inspection->request, flow);
    bool is_usable = analyse_flow(&proposal, &gathered->source, flow_group, filter);
    free(flow_group.items);

    if (is_usable && !inspection->best_flow) {
        inspection->best = proposal;
        inspection->best_flow = flow;
    } else {
        proposal_free(&proposal);
    }
}

static json_t *analyse_all(struct inspection *inspection, const struct gather_result *gathered)
{
    for (unsigned i = 0; i < MIN(gathered->n_flows, MAX_ANALYSED_FLOWS); i++) {
        struct flow_group flow_group = make_flow_group(inspection, i);
        inspection->is_spead[i] = analyse_protocol(flow_group) == &protocol_spead;
        free(flow_group.items);
    }

    json_t *flows = json_array(), *first_spead = NULL;
    for (unsigned i = 0; i < gathered->n_flows; i++) {
        json_t *flow = list_flow(gathered, &gathered->flows[i]);
        json_array_append_new(flows, flow);
        if (inspection->is_spead[i] && first_spead)
            json_object_update_new(flow, json_pack("{ss sO}", "protocol", "spead", "counted_with",
                                                   json_object_get(first_spead, "destination")));
        else if (i < MAX_ANALYSED_FLOWS)
            inspect_flow(inspection, i, flow);
        first_spead = inspection->is_spead[i] && !first_spead ? flow : first_spead;
    }
    return json_pack(
        "{so sI sI so sb so ss*}", "source", json_text(gathered->source.name), "datagrams",
        (json_int_t)(gathered->source.ops->has_arrival_times && !gathered->source.recording
                         ? gathered->datagrams
                         : 0),
        "datagrams_unlisted", (json_int_t)gathered->unlisted, "unused",
        json_drops(&gathered->unused), "partial", gathered->is_partial, "flows", flows, "problem",
        *gathered->problem.text ? gathered->problem.text : NULL);
}

int inspect_run(const struct config_request *request, enum inspect_style style,
                bool (*must_stop)(void), struct error *err)
{
    const struct config *config;
    if (config_load(&config, request, err) < 0)
        return -1;
    struct gather_result *gathered = NULL;
    if (config->input.sources.count != 1)
        error_describe(err, true,
                       "name one source: udp://ADDRESS:PORT, pcap://INTERFACE, a file or -");
    else
        gathered = gather_run(config, must_stop, err);
    int rc = gathered ? 0 : -1;

    if (gathered) {
        struct inspection *inspection = memory_new(1, sizeof(*inspection));
        inspection->request = request;
        inspection->gathered = gathered;
        json_t *report = analyse_all(inspection, gathered);
        if (style == INSPECT_CONFIG)
            rc = print_config(report, inspection->best_flow, inspection->best.config, err);
        else
            (style == INSPECT_JSON ? print_json : print_text)(report);
        json_decref(report);
        proposal_free(&inspection->best);
        free(inspection);
        gather_free(gathered);
    }
    config_unref(config);
    return rc;
}
