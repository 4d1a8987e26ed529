#include "capture/pcap_reader.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Compiles input.filter. `also` is a filter expression for further packets to accept, or NULL. */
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

static bool passes_filter(const struct pcap_reader *pcap_reader, struct link_frame frame)
{
    struct pcap_pkthdr header = {.caplen = (uint32_t)frame.bytes, .len = (uint32_t)frame.bytes};
    return !pcap_reader->filter.bf_insns ||
           (frame.data && pcap_offline_filter(&pcap_reader->filter, &header, frame.data));
}

static void on_fragment_loss(void *user, struct link_frame first)
{
    struct pcap_reader *pcap_reader = user;
    /* Without its first fragment a datagram cannot be filtered. Where no counter would show that it
     * was one of ours, assume so. */
    pcap_reader->abandoned +=
        passes_filter(pcap_reader, first) || (!first.data && pcap_reader->is_headerless);
}

int pcap_reader_check_filter(const struct config *config, struct error *err)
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

int pcap_reader_prepare(struct pcap_reader *pcap_reader, const struct config *config,
                        struct error *err)
{
    pcap_reader->link_type = pcap_datalink(pcap_reader->pcap);
    pcap_reader->tick_ns =
        pcap_get_tstamp_precision(pcap_reader->pcap) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000;
    if (!link_is_supported(pcap_reader->link_type))
        return error_set(err,
                         "%s has link type %s; wirefft reads Ethernet, Linux cooked, raw IP "
                         "and loopback",
                         pcap_reader->name,
                         pcap_datalink_val_to_description_or_dlt(pcap_reader->link_type));
    pcap_reader->is_headerless = protocol_may_be_headerless(&config->input);
    pcap_reader->fragments = fragments_create(on_fragment_loss, pcap_reader);
    if (!config->input.filter)
        return 0;

    /* Only the first fragment has the UDP ports, so accept all fragments and filter each datagram
     * after reassembly. A filter that compiles only on a live interface cannot be used that way,
     * and is applied to the individual fragments instead. */
    static const char any_fragment[] = "(ip[9] == 17 and ip[6:2] & 0x3fff != 0) or ip6[6] == 44";
    bool is_ethernet = pcap_reader->link_type == DLT_EN10MB;
    pcap_t *dead = pcap_open_dead(pcap_reader->link_type, 2 * MAX_DATAGRAM);
    bool filters_reassembled =
        compile_filter(pcap_reader->file_buffer ? pcap_reader->pcap : dead, config, NULL,
                       is_ethernet, &pcap_reader->filter, err) == 0;
    pcap_close(dead);
    struct bpf_program program;
    if (compile_filter(pcap_reader->pcap, config, filters_reassembled ? any_fragment : NULL,
                       pcap_reader->file_buffer && is_ethernet, &program, err) < 0)
        return -1;
    int rc = pcap_setfilter(pcap_reader->pcap, &program);
    pcap_freecode(&program);
    return rc < 0 ? error_set(err, "%s: %s", pcap_reader->name, pcap_geterr(pcap_reader->pcap)) : 0;
}

void pcap_reader_close(struct pcap_reader *pcap_reader)
{
    if (pcap_reader->pcap)
        pcap_close(pcap_reader->pcap);
    pcap_freecode(&pcap_reader->filter);
    free(pcap_reader->fragments);
    free(pcap_reader->file_buffer);
    *pcap_reader = (struct pcap_reader){0};
}

int pcap_reader_next(struct pcap_reader *pcap_reader, struct datagram *datagram,
                     int64_t *arrival_ns)
{
    struct pcap_pkthdr *header;
    const uint8_t *frame;
    int rc = pcap_next_ex(pcap_reader->pcap, &header, &frame);
    if (rc != 1)
        return rc;
    *datagram =
        link_decode(pcap_reader->link_type, frame, header->caplen, header->caplen < header->len);
    /* The pcap format has 32 unsigned bits of seconds, which libpcap 1.10 sign-extends. */
    *arrival_ns = (uint32_t)header->ts.tv_sec * NS_PER_S +
                  (uint32_t)header->ts.tv_usec * pcap_reader->tick_ns;
    if (pcap_reader->clock)
        *arrival_ns = arrival_convert(pcap_reader->clock, *arrival_ns);
    pcap_reader->last_arrival_ns = *arrival_ns;
    if (datagram->payload || datagram->cause != DROP_FRAGMENT)
        return 1;
    struct link_frame whole = fragments_add(pcap_reader->fragments, frame, datagram, *arrival_ns);
    if (!whole.data || !passes_filter(pcap_reader, whole))
        return 1;
    *datagram = whole.is_copy ? (struct datagram){.cause = DROP_DUPLICATE}
                              : link_decode(pcap_reader->link_type, whole.data, whole.bytes, false);
    datagram->began_at = whole.began_at;
    return 1;
}

static void count_abandoned(struct pcap_reader *pcap_reader, struct block_writer *block_writer)
{
    block_writer_report_loss(block_writer, pcap_reader->abandoned);
    for (; pcap_reader->abandoned; pcap_reader->abandoned--)
        block_writer_add_drop(block_writer, DROP_FRAGMENT, pcap_reader->last_arrival_ns);
}

struct origin pcap_reader_origin(const struct datagram *datagram, unsigned source)
{
    const struct flow *flow = &datagram->flow;
    uint32_t destination = origin_host(flow->destination, flow->is_ipv6);
    return (struct origin){.host = origin_host(flow->source, flow->is_ipv6),
                           .destination = (uint16_t)(destination ^ (destination >> 16) * 40503),
                           .port = flow->port,
                           .sender_port = datagram->sender_port,
                           .source = (uint8_t)source,
                           .is_captured = true};
}

void pcap_reader_deliver(struct pcap_reader *pcap_reader, const struct datagram *datagram,
                         struct block_writer *block_writer)
{
    int64_t arrival_ns = pcap_reader->last_arrival_ns;
    bool relies_on_order = pcap_reader->is_headerless && datagram->payload;
    /* With no counter, a loss must be reported where it happened, and a copy noticed here. */
    if (relies_on_order)
        fragments_expire_before(pcap_reader->fragments, datagram);
    count_abandoned(pcap_reader, block_writer);
    if (relies_on_order && mirror_is_copy(&pcap_reader->mirror, datagram)) {
        block_writer_add_drop(block_writer, DROP_DUPLICATE, arrival_ns);
    } else if (datagram->payload) {
        block_writer->blank.origin = pcap_reader_origin(datagram, block_writer->parser.source);
        block_writer->flow = &datagram->flow;
        block_writer_add(block_writer, datagram->payload, datagram->bytes, arrival_ns);
        block_writer->flow = NULL;
    } else if (datagram->cause != DROP_FRAGMENT) {
        block_writer_add_drop(block_writer, datagram->cause, arrival_ns);
        if (datagram->cause != DROP_FOREIGN && datagram->cause != DROP_DUPLICATE)
            block_writer_report_loss(block_writer, 1);
    }
}

void pcap_reader_expire_fragments(struct pcap_reader *pcap_reader,
                                  struct block_writer *block_writer)
{
    fragments_expire_all(pcap_reader->fragments);
    count_abandoned(pcap_reader, block_writer);
}
