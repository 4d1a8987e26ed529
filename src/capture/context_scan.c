#include "capture/context_scan.h"

#include "base/memory.h"
#include "capture/pcap_reader.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The scan reads at least this many packets. A substream that starts later must have sent its
     * context by then, or its packets are dropped. */
    MIN_SCAN_PACKETS = 4096,
    /* The frequency is optional, so search only this far for it rather than read a long file
     * twice. */
    FREQUENCY_SEARCH_BYTES = 256 << 20,
    /* An id with fewer data packets than this is taken to be other traffic that parses as VITA by
     * chance. */
    MIN_SUBSTREAM_PACKETS = 8,
};

struct scan {
    struct {
        uint32_t id;
        uint64_t packets;
        struct context context;
    } substreams[MAX_SUBSTREAMS];
    unsigned n_substreams;
};

static unsigned find_substream(struct scan *scan, uint32_t id)
{
    unsigned at = 0;
    while (at < scan->n_substreams && scan->substreams[at].id != id)
        at++;
    if (at == scan->n_substreams && at < MAX_SUBSTREAMS)
        scan->substreams[scan->n_substreams++].id = id;
    return at;
}

static bool all_have_fields(const struct scan *scan, unsigned fields)
{
    for (unsigned i = 0; i < scan->n_substreams; i++)
        if (scan->substreams[i].packets >= MIN_SUBSTREAM_PACKETS &&
            fields & ~scan->substreams[i].context.known)
            return false;
    return true;
}

static void scan_datagram(struct scan *scan, const struct datagram *datagram,
                          struct block_writer *block_writer)
{
    struct packet packet = {0};
    protocol_vita49.parse(&block_writer->parser, datagram->payload, datagram->bytes, &packet);
    if (packet.kind != PACKET_DATA && packet.kind != PACKET_CONTEXT)
        return;
    unsigned substream = find_substream(scan, packet.substream);
    if (substream == MAX_SUBSTREAMS)
        return;
    if (packet.kind == PACKET_DATA) {
        scan->substreams[substream].packets++;
        return;
    }
    struct context *context = &scan->substreams[substream].context;
    unsigned known = context->known;
    protocol_vita49.read_context(&packet, context);
    if (context->known != known)
        block_writer_add_metadata(block_writer, packet.substream, packet.payload, packet.bits / 8,
                                  INT64_MIN);
}

void context_scan(const struct source *source, struct block_writer *block_writer)
{
    if (block_writer->hooks.on_datagram ||
        protocol_probe_current(block_writer->probe) != &protocol_vita49 ||
        !source->reader.is_regular || strcmp(source->name, "-") == 0)
        return;
    unsigned needed = protocol_needed_context(source->config);
    struct scan *scan = memory_new(1, sizeof(*scan));
    struct reader reader;
    struct pcap_reader pcap_reader = {0};
    struct error unused;

    if (reader_open(&reader, source->name, &unused) == 0 &&
        pcap_reader_open_file(&pcap_reader, &reader, source->config, &unused) == 0) {
        struct datagram datagram;
        int64_t arrival_ns;
        size_t packets = 0, bytes = 0;
        while (!atomic_load(&block_writer->stop_ns) &&
               pcap_reader_next(&pcap_reader, &datagram, &arrival_ns) == 1) {
            atomic_fetch_add_explicit(&block_writer->heartbeats, 1, memory_order_relaxed);
            if (!datagram.payload)
                continue;
            scan_datagram(scan, &datagram, block_writer);
            bytes += datagram.bytes;
            unsigned wanted = needed | (bytes < FREQUENCY_SEARCH_BYTES ? CONTEXT_FREQUENCY : 0);
            if (++packets > MIN_SCAN_PACKETS && all_have_fields(scan, wanted))
                break;
        }
    }
    pcap_reader_close(&pcap_reader);
    reader_close(&reader);
    free(scan);
}
