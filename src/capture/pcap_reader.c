#include "capture/pcap_reader.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static bool passes_filter(const struct pcap_reader *pcap_reader, struct link_frame frame,
                          const struct datagram *datagram)
{
    struct pcap_pkthdr header = {.caplen = (uint32_t)frame.bytes, .len = (uint32_t)frame.bytes};
    return !pcap_reader->filter ||
           filter_passes(pcap_reader->filter, &header, frame.data, datagram);
}

static void on_fragment_loss(void *user, struct link_frame first)
{
    struct pcap_reader *pcap_reader = user;
    if (first.data) {
        struct datagram datagram = link_decode(first.link_type, first.data, first.bytes, true);
        pcap_reader->abandoned += passes_filter(pcap_reader, first, &datagram);
        return;
    }
    /* Without its first fragment a datagram cannot be filtered. Where no counter would show that it
     * was one of ours, assume so, unless the kernel may have refused that fragment. */
    pcap_reader->abandoned += !pcap_reader->filter || (pcap_reader->is_headerless &&
                                                       !filter_needs_kernel(pcap_reader->filter));
}

int pcap_reader_prepare(struct pcap_reader *pcap_reader, const struct config *config,
                        const char *interface, struct error *err)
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
    if (filter_open(&pcap_reader->filter, config, pcap_reader->link_type, interface, err) < 0)
        return -1;
    return interface ? filter_install(pcap_reader->filter, pcap_reader->pcap, err) : 0;
}

void pcap_reader_close(struct pcap_reader *pcap_reader)
{
    if (pcap_reader->pcap)
        pcap_close(pcap_reader->pcap);
    filter_close(pcap_reader->filter);
    free(pcap_reader->fragments);
    free(pcap_reader->file_buffer);
    free(pcap_reader->pcapng.link_types);
    *pcap_reader = (struct pcap_reader){0};
}

static void reassemble(struct pcap_reader *pcap_reader, const uint8_t *frame,
                       struct datagram *datagram)
{
    struct link_frame whole =
        fragments_add(pcap_reader->fragments, frame, datagram, pcap_reader->last_arrival_ns);
    if (!whole.data)
        return;
    struct datagram decoded = link_decode(whole.link_type, whole.data, whole.bytes, false);
    if (!passes_filter(pcap_reader, whole, &decoded))
        return;
    *datagram = whole.is_copy ? (struct datagram){.cause = DROP_DUPLICATE} : decoded;
    datagram->began_at = whole.began_at;
}

int pcap_reader_next(struct pcap_reader *pcap_reader, struct datagram *datagram,
                     int64_t *arrival_ns)
{
    struct pcap_pkthdr *header;
    const uint8_t *frame;
    int rc = pcap_next_ex(pcap_reader->pcap, &header, &frame);
    if (rc != 1)
        return rc;
    *datagram = link_decode(pcap_reader->link_type, frame, header->caplen,
                            header->caplen < header->len || pcap_reader->pcapng.is_cut);
    if (pcap_reader->pcapng.is_active && !link_is_supported(pcap_reader->link_type))
        log_repeating(LEVEL_WARNING, "%s has packets of link type %s, which count as foreign",
                      pcap_reader->name,
                      pcap_datalink_val_to_description_or_dlt(pcap_reader->link_type));
    /* The pcap format has 32 unsigned bits of seconds, which libpcap 1.10 sign-extends. */
    *arrival_ns = (uint32_t)header->ts.tv_sec * NS_PER_S +
                  (uint32_t)header->ts.tv_usec * pcap_reader->tick_ns;
    if (pcap_reader->clock)
        *arrival_ns = arrival_convert(pcap_reader->clock, *arrival_ns);
    bool is_fragment = !datagram->payload && datagram->cause == DROP_FRAGMENT;
    bool is_judged =
        !pcap_reader->filter || is_fragment ||
        (pcap_reader->clock && !datagram->n_tags && !filter_needs_kernel(pcap_reader->filter));
    if (!is_judged && !filter_passes(pcap_reader->filter, header, frame, datagram)) {
        *datagram = (struct datagram){.cause = DROP_FRAGMENT};
        return 1;
    }
    pcap_reader->last_arrival_ns = *arrival_ns;
    if (is_fragment)
        reassemble(pcap_reader, frame, datagram);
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

static void count_raw_frame(const struct pcap_reader *pcap_reader, const struct datagram *datagram,
                            struct block_writer *block_writer)
{
    const uint64_t enough = 64;
    struct error why;
    atomic_store(&block_writer->raw_ethertype, datagram->own_ethertype);
    if (atomic_fetch_add(&block_writer->raw_frames, 1) == enough && pcap_reader->clock &&
        !block_writer->hooks.on_drop &&
        block_writer_refuse_raw_frames(block_writer, block_writer->total, &why) < 0)
        log_warning("%s: %s", pcap_reader->name, why.text);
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
    if (datagram->own_ethertype)
        count_raw_frame(pcap_reader, datagram, block_writer);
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
