#include "capture/seek.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SURVEYED_PACKETS = 64,
    /* Of each lane beyond input.reorder, to open a segment or to confirm a jump. */
    SETTLING_PACKETS = 32,
};

/* More loss than this before the slice may hide a break. */
static const double max_loss = 0.05;

/* What the file's first packets tell. */
struct pace {
    size_t packet_bytes;
    uint64_t first_count, step;
    unsigned n_substreams;
};

/* False unless a data packet of that size lies there. */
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

static struct pace survey(const struct source *source, uint8_t *data)
{
    const struct reader *reader = &source->reader;
    struct pace pace = {source->caps.protocol->measure(reader->next, reader->ahead), UINT64_MAX,
                        UINT64_MAX};
    struct packet packets[SURVEYED_PACKETS];
    for (size_t i = 0; i < SURVEYED_PACKETS; i++) {
        if (!read_packet(source, (int64_t)(i * pace.packet_bytes), pace.packet_bytes, data,
                         &packets[i]))
            return (struct pace){0};
        bool is_new = true;
        for (size_t j = 0; j < i; j++) {
            is_new &= packets[j].substream != packets[i].substream;
            if (packets[j].substream == packets[i].substream &&
                packets[i].count > packets[j].count && !packets[i].is_invalid &&
                !packets[j].is_invalid)
                pace.step = MIN(pace.step, packets[i].count - packets[j].count);
        }
        pace.n_substreams += is_new;
        pace.first_count =
            packets[i].is_invalid ? pace.first_count : MIN(pace.first_count, packets[i].count);
    }
    return pace.step == UINT64_MAX ? (struct pace){0} : pace;
}

struct seek_range seek_plan(struct source *source)
{
    const struct input_config *input = &source->config->input;
    if (!markers_skippable(&source->markers, 0, 0) || !source_may_seek(source) ||
        !source->caps.protocol->counting(input).shared)
        return (struct seek_range){0};
    uint8_t *data = memory_new(MAX_DATAGRAM, 1);
    struct pace pace = survey(source, data);
    int64_t bytes = (int64_t)pace.packet_bytes, settling = input->reorder + SETTLING_PACKETS;
    struct seek_range seek = {settling * pace.n_substreams * bytes};
    seek.to = bytes ? markers_skippable(&source->markers, 0, seek.from) / bytes * bytes : 0;

    struct packet packet;
    bool is_steady =
        seek.to > 2 * seek.from && read_packet(source, seek.to, pace.packet_bytes, data, &packet);
    free(data);
    if (!is_steady)
        return (struct seek_range){0};
    double expected = (double)seek.to / (double)bytes / pace.n_substreams,
           found = (double)(packet.count - pace.first_count) / (double)pace.step;
    return fabs(found - expected) <= max_loss * expected + (double)input->reorder
               ? seek
               : (struct seek_range){0};
}
