#include "capture/seek.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ESTIMATE_PACKETS = 64,
    /* Packets per substream, on top of input.reorder, that the sequencer needs to start a segment
     * or to confirm a jump of the counter. */
    LEAD_IN_PACKETS = 32,
};

/* Do not seek if the counter at the slice is off by more than this fraction of the packets before
 * it: the difference may be a discontinuity rather than loss. */
static const double max_loss = 0.05;

/* The packet size and counter step, estimated from the file's first packets. */
struct estimate {
    size_t packet_bytes;
    uint64_t first_count, step;
    unsigned n_substreams;
};

/* Reads and parses the packet at `offset`. Returns false unless it is a data packet of size
 * `bytes`. */
static bool read_packet(const struct source *source, int64_t offset, size_t bytes, uint8_t *data,
                        struct packet *packet)
{
    const struct protocol_ops *protocol = source->caps.protocol;
    struct parser parser = {.input = &source->config->input};
    *packet = (struct packet){0};
    if (pread(source->reader.fd, data, bytes, offset) != (ssize_t)bytes ||
        protocol->measure(data, bytes) != bytes)
        return false;
    protocol->parse(&parser, data, bytes, packet);
    return packet->kind == PACKET_DATA;
}

static struct estimate estimate_from_start(const struct source *source, uint8_t *data)
{
    const struct reader *reader = &source->reader;
    struct estimate estimate = {source->caps.protocol->measure(reader->next, reader->ahead),
                                UINT64_MAX, UINT64_MAX};
    struct packet packets[ESTIMATE_PACKETS];
    for (size_t i = 0; i < ESTIMATE_PACKETS; i++) {
        if (!read_packet(source, (int64_t)(i * estimate.packet_bytes), estimate.packet_bytes, data,
                         &packets[i]))
            return (struct estimate){0};
        bool is_new = true;
        for (size_t j = 0; j < i; j++) {
            is_new &= packets[j].substream != packets[i].substream;
            if (packets[j].substream == packets[i].substream &&
                packets[i].count > packets[j].count && !packets[i].is_invalid &&
                !packets[j].is_invalid)
                estimate.step = MIN(estimate.step, packets[i].count - packets[j].count);
        }
        estimate.n_substreams += is_new;
        estimate.first_count = packets[i].is_invalid ? estimate.first_count
                                                     : MIN(estimate.first_count, packets[i].count);
    }
    return estimate.step == UINT64_MAX ? (struct estimate){0} : estimate;
}

struct seek_range seek_plan(struct source *source)
{
    const struct input_config *input = &source->config->input;
    if (!markers_skippable(&source->markers, 0, 0) || !source_may_seek(source) ||
        !source->caps.protocol->counting(input).shared)
        return (struct seek_range){0};
    uint8_t *data = memory_new(MAX_DATAGRAM, 1);
    struct estimate estimate = estimate_from_start(source, data);
    int64_t bytes = (int64_t)estimate.packet_bytes,
            lead_in_packets = input->reorder + LEAD_IN_PACKETS;
    struct seek_range seek = {lead_in_packets * estimate.n_substreams * bytes};
    seek.to = bytes ? markers_skippable(&source->markers, 0, seek.from) / bytes * bytes : 0;

    struct packet packet;
    bool can_seek = seek.to > 2 * seek.from &&
                    read_packet(source, seek.to, estimate.packet_bytes, data, &packet);
    free(data);
    if (!can_seek)
        return (struct seek_range){0};
    double expected = (double)seek.to / (double)bytes / estimate.n_substreams,
           found = (double)(packet.count - estimate.first_count) / (double)estimate.step;
    return fabs(found - expected) <= max_loss * expected + (double)input->reorder
               ? seek
               : (struct seek_range){0};
}
