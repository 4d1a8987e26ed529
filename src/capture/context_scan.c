#include "capture/context_scan.h"

#include "base/memory.h"
#include "capture/pcap_reader.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A lane that starts later than this is described by the time it starts, or dropped. */
    ACQUIRE_PACKETS = 4096,
    /* A frequency is worth a look, but not a second pass over a long file. */
    FREQUENCY_SEARCH_BYTES = 256 << 20,
    /* Fewer data packets than this are chance matches in other traffic. */
    SUBSTREAM_PACKETS = 8,
};

struct survey {
    struct {
        uint32_t id;
        uint64_t packets;
        struct context context;
    } substreams[MAX_SUBSTREAMS];
    unsigned n_substreams;
};

static unsigned find_substream(struct survey *survey, uint32_t id)
{
    unsigned at = 0;
    while (at < survey->n_substreams && survey->substreams[at].id != id)
        at++;
    if (at == survey->n_substreams && at < MAX_SUBSTREAMS)
        survey->substreams[survey->n_substreams++].id = id;
    return at;
}

static bool knows(const struct survey *survey, unsigned fields)
{
    for (unsigned i = 0; i < survey->n_substreams; i++)
        if (survey->substreams[i].packets >= SUBSTREAM_PACKETS &&
            fields & ~survey->substreams[i].context.known)
            return false;
    return true;
}

static void look_at(struct survey *survey, const struct datagram *datagram,
                    struct block_writer *block_writer)
{
    struct packet packet = {0};
    protocol_vita49.parse(&block_writer->parser, datagram->payload, datagram->bytes, &packet);
    if (packet.kind != PACKET_DATA && packet.kind != PACKET_CONTEXT)
        return;
    unsigned substream = find_substream(survey, packet.substream);
    if (substream == MAX_SUBSTREAMS)
        return;
    if (packet.kind == PACKET_DATA) {
        survey->substreams[substream].packets++;
        return;
    }
    struct context *context = &survey->substreams[substream].context;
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
    struct survey *survey = memory_new(1, sizeof(*survey));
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
            look_at(survey, &datagram, block_writer);
            bytes += datagram.bytes;
            unsigned wanted = needed | (bytes < FREQUENCY_SEARCH_BYTES ? CONTEXT_FREQUENCY : 0);
            if (++packets > ACQUIRE_PACKETS && knows(survey, wanted))
                break;
        }
    }
    pcap_reader_close(&pcap_reader);
    reader_close(&reader);
    free(survey);
}
