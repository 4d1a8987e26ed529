#include "capture/context_scan.h"

#include "base/memory.h"
#include "capture/pcap_reader.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The scan reads at least this many packets. A substream that starts later must have sent its
     * context by then, or its packets are dropped. */
    MIN_SCAN_PACKETS = 4096,
    /* The frequency is optional, and another host's context will do, so search only this far for
     * better rather than read a long file twice. */
    FREQUENCY_SEARCH_BYTES = 256 << 20,
    /* An id with fewer data packets than this is taken to be other traffic that parses as VITA by
     * chance. */
    MIN_SUBSTREAM_PACKETS = 8,
};

/* What each host has sent of each substream. */
struct scan {
    struct scanned {
        uint32_t id, host;
        uint64_t packets;
        struct context context;
    } items[2 * MAX_SUBSTREAMS];
    unsigned count;
};

/* In a full table, an id that has sent no data gives way. Returns NULL if there is none. */
static struct scanned *find_scanned(struct scan *scan, uint32_t id, uint32_t host)
{
    struct scanned *unused = NULL;
    for (struct scanned *item = scan->items; item < scan->items + scan->count; item++) {
        if (item->id == id && item->host == host)
            return item;
        unused =
            item->packets < MIN_SUBSTREAM_PACKETS && (!unused || item->packets <= unused->packets)
                ? item
                : unused;
    }
    unused = scan->count < COUNT_OF(scan->items) ? &scan->items[scan->count++] : unused;
    if (unused)
        *unused = (struct scanned){id, host};
    return unused;
}

/* With `from_own_host`, only context from the host that sends the data counts. */
static bool all_have_fields(const struct scan *scan, unsigned fields, bool from_own_host)
{
    const struct scanned *end = scan->items + scan->count;
    for (const struct scanned *item = scan->items; item < end; item++) {
        unsigned lacking =
            item->packets >= MIN_SUBSTREAM_PACKETS ? fields & ~item->context.known : 0;
        for (const struct scanned *other = scan->items; lacking && !from_own_host && other < end;
             other++)
            lacking &= other->id == item->id ? ~other->context.known : ~0U;
        if (lacking)
            return false;
    }
    return true;
}

static void scan_datagram(struct scan *scan, const struct datagram *datagram,
                          struct block_writer *block_writer)
{
    struct packet packet = {0};
    size_t bytes = datagram->bytes;
    protocol_vita49.parse(
        &block_writer->parser, datagram->payload,
        protocol_split(&protocol_vita49, &block_writer->parser, datagram->payload, &bytes, false),
        &packet);
    if (packet.kind != PACKET_DATA && packet.kind != PACKET_CONTEXT)
        return;
    block_writer->blank.origin = pcap_reader_origin(datagram, block_writer->parser.source);
    struct scanned *item = find_scanned(scan, packet.substream, block_writer->blank.origin.host);
    if (!item)
        return;
    if (packet.kind == PACKET_DATA) {
        item->packets++;
        return;
    }
    unsigned known = item->context.known;
    protocol_vita49.read_context(&packet, &item->context);
    if (item->context.known != known)
        block_writer_add_metadata(block_writer, PACKET_METADATA, packet.substream, packet.payload,
                                  packet.bits / 8, INT64_MIN);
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
            bool is_near = bytes < FREQUENCY_SEARCH_BYTES;
            if (++packets > MIN_SCAN_PACKETS &&
                all_have_fields(scan, needed | (is_near ? CONTEXT_FREQUENCY : 0), is_near))
                break;
        }
    }
    pcap_reader_close(&pcap_reader);
    reader_close(&reader);
    free(scan);
}
