#include "capture/tap.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* `also` names more packets to let through, or is NULL. */
static int compile_filter(pcap_t *pcap, const struct config *config, const char *also,
                          bool with_tags, struct bpf_program *program, struct error *err)
{
    const char *filter = config->input.filter;
    size_t size = 3 * (strlen(filter) + (also ? strlen(also) : 0) + 32);
    char *plain = memory_new(2, size), *tagged = plain + size;
    snprintf(plain, size, also ? "(%s) or (%s)" : "%s%s", also ? also : "", filter);
    /* In a file, VLAN tags shift the headers past where a plain filter looks for them. */
    text_append(tagged, size, "(%s) or (vlan and ((%s) or (vlan and (%s))))", plain, plain, plain);
    int rc = pcap_compile(pcap, program, with_tags && !strstr(filter, "vlan") ? tagged : plain, 1,
                          PCAP_NETMASK_UNKNOWN);
    free(plain);
    if (rc < 0)
        return config_refuse(config, &config->input.filter, err, "\"%s\": %s", filter,
                             pcap_geterr(pcap));
    return 0;
}

static bool passes(const struct tap *tap, struct link_frame frame)
{
    struct pcap_pkthdr header = {.caplen = (uint32_t)frame.bytes, .len = (uint32_t)frame.bytes};
    return !tap->filter.bf_insns ||
           (frame.data && pcap_offline_filter(&tap->filter, &header, frame.data));
}

static void note_loss(void *user, struct link_frame first)
{
    struct tap *tap = user;
    tap->abandoned += passes(tap, first);
}

int tap_check_filter(const struct config *config, struct error *err)
{
    if (!config->input.filter)
        return 0;
    pcap_t *pcap = pcap_open_dead(DLT_EN10MB, MAX_DATAGRAM);
    struct bpf_program program;
    int rc = compile_filter(pcap, config, NULL, false, &program, err);
    if (rc == 0)
        pcap_freecode(&program);
    pcap_close(pcap);
    return rc;
}

int tap_prepare(struct tap *tap, const struct config *config, struct error *err)
{
    tap->link_type = pcap_datalink(tap->pcap);
    tap->tick_ns = pcap_get_tstamp_precision(tap->pcap) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000;
    if (!link_is_supported(tap->link_type))
        return error_set(err,
                         "%s has link type %s; wirefft reads Ethernet, Linux cooked, raw IP "
                         "and loopback",
                         tap->name, pcap_datalink_val_to_description_or_dlt(tap->link_type));
    tap->fragments = fragments_create(note_loss, tap);
    if (!config->input.filter)
        return 0;

    /* Only a first fragment has ports, so fragments are let in and the filter judges the whole. One
     * that needs a live interface cannot, and then judges them as they come. */
    static const char any_fragment[] = "(ip[9] == 17 and ip[6:2] & 0x3fff != 0) or ip6[6] == 44";
    bool is_ethernet = tap->link_type == DLT_EN10MB;
    pcap_t *dead = pcap_open_dead(tap->link_type, 2 * MAX_DATAGRAM);
    bool judges_whole = compile_filter(tap->file_buffer ? tap->pcap : dead, config, NULL,
                                       is_ethernet, &tap->filter, err) == 0;
    pcap_close(dead);
    struct bpf_program program;
    if (compile_filter(tap->pcap, config, judges_whole ? any_fragment : NULL,
                       tap->file_buffer && is_ethernet, &program, err) < 0)
        return -1;
    int rc = pcap_setfilter(tap->pcap, &program);
    pcap_freecode(&program);
    return rc < 0 ? error_set(err, "%s: %s", tap->name, pcap_geterr(tap->pcap)) : 0;
}

void tap_close(struct tap *tap)
{
    if (tap->pcap)
        pcap_close(tap->pcap);
    pcap_freecode(&tap->filter);
    free(tap->fragments);
    free(tap->file_buffer);
    *tap = (struct tap){0};
}

int tap_next(struct tap *tap, struct datagram *datagram, int64_t *arrival_ns)
{
    struct pcap_pkthdr *header;
    const uint8_t *frame;
    int rc = pcap_next_ex(tap->pcap, &header, &frame);
    if (rc != 1)
        return rc;
    *datagram = link_decode(tap->link_type, frame, header->caplen, header->caplen < header->len);
    /* The pcap format has 32 unsigned bits of seconds, which libpcap 1.10 sign-extends. */
    *arrival_ns =
        (uint32_t)header->ts.tv_sec * NS_PER_S + (uint32_t)header->ts.tv_usec * tap->tick_ns;
    tap->last_arrival_ns = *arrival_ns;
    if (datagram->payload || datagram->cause != DROP_FRAGMENT)
        return 1;
    struct link_frame whole = fragments_add(tap->fragments, frame, datagram, *arrival_ns);
    if (whole.data && passes(tap, whole))
        *datagram = link_decode(tap->link_type, whole.data, whole.bytes, false);
    return 1;
}

static void count_abandoned(struct tap *tap, struct intake *intake)
{
    intake_note_loss(intake, tap->abandoned);
    for (; tap->abandoned; tap->abandoned--)
        intake_drop(intake, DROP_FRAGMENT, tap->last_arrival_ns);
}

int tap_deliver(struct tap *tap, const struct datagram *datagram, int64_t arrival_ns,
                struct intake *intake, struct error *err)
{
    count_abandoned(tap, intake);
    if (!datagram->payload && datagram->cause == DROP_FRAGMENT)
        return 0;
    if (!datagram->payload) {
        intake_drop(intake, datagram->cause, arrival_ns);
        if (datagram->cause != DROP_FOREIGN)
            intake_note_loss(intake, 1);
        return 0;
    }
    if (!tap->has_flow)
        tap->flow = datagram->flow;
    tap->has_flow = true;
    if (memcmp(&datagram->flow, &tap->flow, sizeof(tap->flow)) != 0 && !intake->watcher.see &&
        choice_usual(intake->choice)->counting(intake->parser.input).local)
        return error_usage(
            err,
            "%s holds more than one UDP flow, and these samples have no header to tell them apart; "
            "pick one with input.filter (`wirefft inspect` lists them)",
            tap->name);
    intake->flow = &datagram->flow;
    intake_add(intake, datagram->payload, datagram->bytes, arrival_ns);
    intake->flow = NULL;
    return 0;
}

void tap_give_up(struct tap *tap, struct intake *intake)
{
    fragments_give_up(tap->fragments);
    count_abandoned(tap, intake);
}
