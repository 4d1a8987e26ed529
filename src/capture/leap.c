#include "capture/leap.h"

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
static const double most_loss = 0.05;

/* What the file's first packets tell. */
struct pace {
    size_t packet_bytes;
    uint64_t first_count, step;
    unsigned n_lanes;
};

/* False unless a data packet of that size lies there. */
static bool read_packet(const struct source *source, int64_t offset, size_t bytes, uint8_t *data,
                        struct packet *packet)
{
    const struct protocol_ops *protocol = source->offer.protocol;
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
    struct pace pace = {source->offer.protocol->measure(reader->next, reader->ahead), UINT64_MAX,
                        UINT64_MAX};
    struct packet packets[SURVEYED_PACKETS];
    for (size_t i = 0; i < SURVEYED_PACKETS; i++) {
        if (!read_packet(source, (int64_t)(i * pace.packet_bytes), pace.packet_bytes, data,
                         &packets[i]))
            return (struct pace){0};
        bool is_new = true;
        for (size_t j = 0; j < i; j++) {
            is_new &= packets[j].lane != packets[i].lane;
            if (packets[j].lane == packets[i].lane && packets[i].count > packets[j].count &&
                !packets[i].is_invalid && !packets[j].is_invalid)
                pace.step = MIN(pace.step, packets[i].count - packets[j].count);
        }
        pace.n_lanes += is_new;
        pace.first_count =
            packets[i].is_invalid ? pace.first_count : MIN(pace.first_count, packets[i].count);
    }
    return pace.step == UINT64_MAX ? (struct pace){0} : pace;
}

struct leap leap_plan(struct source *source)
{
    const struct input_config *input = &source->config->input;
    if (!marks_skippable(&source->marks, 0, 0) || !source_may_seek(source) ||
        !source->offer.protocol->counting(input).shared)
        return (struct leap){0};
    uint8_t *data = memory_new(MAX_DATAGRAM, 1);
    struct pace pace = survey(source, data);
    int64_t bytes = (int64_t)pace.packet_bytes, settling = input->reorder + SETTLING_PACKETS;
    struct leap leap = {settling * pace.n_lanes * bytes};
    leap.to = bytes ? marks_skippable(&source->marks, 0, leap.from) / bytes * bytes : 0;

    struct packet packet;
    bool is_steady =
        leap.to > 2 * leap.from && read_packet(source, leap.to, pace.packet_bytes, data, &packet);
    free(data);
    if (!is_steady)
        return (struct leap){0};
    double expected = (double)leap.to / (double)bytes / pace.n_lanes,
           found = (double)(packet.count - pace.first_count) / (double)pace.step;
    return fabs(found - expected) <= most_loss * expected + (double)input->reorder
               ? leap
               : (struct leap){0};
}
