#include "sequencer/intake.h"

void intake_set_protocol(struct intake *intake, const struct protocol_ops *protocol)
{
    intake->protocol = protocol;
    intake->is_headerless = protocol->counting(&intake->setup->config->input).local;
    memset(&intake->owners, 0, sizeof(intake->owners));
    memset(intake->headerless, 0, sizeof(intake->headerless));
}

static enum intake_result count(uint64_t *counter, const struct packet *packet)
{
    *counter += packet_is_counted(packet);
    return INTAKE_COUNTED;
}

static enum intake_result check_headerless(struct intake *intake, struct packet *packet,
                                           int64_t timeout_ns, struct error *err)
{
    const struct input_config *input = &intake->setup->config->input;
    unsigned source = packet->origin.source;
    enum headerless_verdict verdict =
        headerless_check(&intake->headerless[source], packet, input, timeout_ns);
    if (verdict == HEADERLESS_OTHER_FLOW && !intake->setup->is_live) {
        intake->counters->dropped[DROP_FOREIGN]++;
        return error_usage(
            err,
            "%s holds more than one UDP flow, and these samples have no header to tell "
            "them apart; pick one with input.filter (`wirefft inspect` lists them)",
            source < input->sources.count ? input->sources.items[source] : "the input");
    }
    if (verdict == HEADERLESS_NUMBER)
        return count(&intake->counters->context, packet);
    return verdict == HEADERLESS_SAMPLES ? INTAKE_PASSED
                                         : count(&intake->counters->dropped[DROP_FOREIGN], packet);
}

static enum intake_result check(struct intake *intake, struct packet *packet, int64_t timeout_ns,
                                struct packet *description, struct error *err)
{
    struct counters *counters = intake->counters;
    if (packet->kind == PACKET_DROP)
        return count(&counters->dropped[packet->cause], packet);
    if (packet->kind == PACKET_OTHER)
        return count(&counters->context, packet);
    if (!packet->origin.host)
        return INTAKE_PASSED;
    if (packet->kind != PACKET_DATA)
        return owners_accept_context(&intake->owners, intake->protocol, packet, timeout_ns)
                   ? INTAKE_PASSED
                   : count(&counters->dropped[DROP_FOREIGN], packet);
    /* Junk must not win a host the signal. */
    if (intake->is_headerless &&
        headerless_is_junk(&intake->headerless[packet->origin.source], packet,
                           &intake->setup->config->input, timeout_ns))
        return count(&counters->dropped[DROP_FOREIGN], packet);

    struct ownership ownership = owners_check_data(&intake->owners, packet, timeout_ns);
    if (ownership.is_foreign)
        return count(&counters->dropped[DROP_FOREIGN], packet);
    packet->is_handover = ownership.is_handover;
    packet->is_discontinuity |= ownership.is_handover;
    if (ownership.context) {
        *description =
            (struct packet){(const uint8_t *)ownership.context, .arrival_ns = packet->arrival_ns,
                            .bits = 8 * sizeof(*ownership.context), .substream = packet->substream,
                            .kind = PACKET_DESCRIPTION};
        return INTAKE_DESCRIBED;
    }
    return intake->is_headerless ? check_headerless(intake, packet, timeout_ns, err)
                                 : INTAKE_PASSED;
}

enum intake_result intake_check(struct intake *intake, struct packet *packet, int64_t timeout_ns,
                                struct packet *description, struct error *err)
{
    enum intake_result result = check(intake, packet, timeout_ns, description, err);
    uint32_t *lost = &intake->lost_before[packet->origin.source];
    *lost = (uint32_t)MIN((uint64_t)*lost + packet->lost_before, UINT32_MAX);
    bool is_data = result == INTAKE_PASSED && packet->kind == PACKET_DATA;
    packet->lost_before = is_data ? *lost : 0;
    *lost = is_data ? 0 : *lost;
    return result;
}
