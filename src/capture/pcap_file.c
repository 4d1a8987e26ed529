/* The source for a pcap or pcapng capture, read from a file or a pipe. */
#include "base/log.h"
#include "base/memory.h"
#include "capture/context_scan.h"
#include "capture/pcap_reader.h"

#include <stdlib.h>

enum {
    PACKETS_PER_CALL = 64
};

static bool file_recognises(struct source *source)
{
    return pcap_reader_recognises(&source->reader);
}

static int file_check(struct source *source, struct error *err)
{
    return filter_check(source->config, err);
}

static int file_open(struct source *source, struct error *err)
{
    source->state = memory_new(1, sizeof(struct pcap_reader));
    return pcap_reader_open_file(source->state, &source->reader, source->config, err);
}

static int file_receive(struct source *source, struct block_writer *block_writer, struct error *err)
{
    struct pcap_reader *pcap_reader = source->state;
    if (!source->reader.block_writer) {
        source->reader.block_writer = block_writer;
        context_scan(source, block_writer);
    }
    for (int i = 0; i < PACKETS_PER_CALL; i++) {
        struct datagram datagram;
        int64_t arrival_ns;
        if (source->markers.passed < source->markers.count)
            markers_pass(&source->markers, block_writer, ftello(pcap_file(pcap_reader->pcap)),
                         block_writer->published_until_ns);
        int rc = pcap_reader_next(pcap_reader, &datagram, &arrival_ns);
        if (rc != 1)
            pcap_reader_expire_fragments(pcap_reader, block_writer);
        if (rc == PCAP_ERROR_BREAK || atomic_load(&block_writer->stop_ns))
            return 0;
        if (rc != 1 && source->reader.at_end) {
            log_warning("%s is truncated in the middle of a packet; the whole packets before the "
                        "cut were used",
                        pcap_reader->name);
            return 0;
        }
        if (rc != 1)
            return error_set(err, "%s is damaged, and was used only up to there: %s",
                             pcap_reader->name, pcap_geterr(pcap_reader->pcap));
        /* Several streams are merged by arrival, so they cannot each keep a time of their own. */
        if (block_writer->is_stream && source->config->input.sources.count == 1)
            block_writer_set_time(block_writer, pcap_reader->last_arrival_ns);
        pcap_reader_deliver(pcap_reader, &datagram, block_writer);
    }
    return 1;
}

static void file_close(struct source *source)
{
    pcap_reader_close(source->state);
    free(source->state);
}

const struct source_ops source_pcap_file = {
    .recognises = file_recognises,
    .has_packets = true,
    .has_arrival_times = true,
    .check = file_check,
    .open = file_open,
    .receive = file_receive,
    .close = file_close,
};
