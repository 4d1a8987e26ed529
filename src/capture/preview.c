#include "capture/preview.h"

#include "base/memory.h"
#include "capture/tap.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A lane that starts later than this is described by the time it starts, or dropped. */
    OPENING_PACKETS = 4096,
    /* A frequency is worth a look, but not a second pass over a long file. */
    FREQUENCY_SEARCH_BYTES = 256 << 20,
    /* Fewer data packets than this are chance matches in other traffic. */
    LANE_PACKETS = 8,
};

struct survey {
    struct {
        uint32_t id;
        uint64_t packets;
        struct context context;
    } lanes[MAX_LANES];
    unsigned n_lanes;
};

static unsigned find_lane(struct survey *survey, uint32_t id)
{
    unsigned at = 0;
    while (at < survey->n_lanes && survey->lanes[at].id != id)
        at++;
    if (at == survey->n_lanes && at < MAX_LANES)
        survey->lanes[survey->n_lanes++].id = id;
    return at;
}

static bool knows(const struct survey *survey, unsigned fields)
{
    for (unsigned i = 0; i < survey->n_lanes; i++)
        if (survey->lanes[i].packets >= LANE_PACKETS && fields & ~survey->lanes[i].context.known)
            return false;
    return true;
}

static void look_at(struct survey *survey, const struct datagram *datagram, struct intake *intake)
{
    struct packet packet = {0};
    protocol_vita49.parse(&intake->parser, datagram->payload, datagram->bytes, &packet);
    if (packet.kind != PACKET_DATA && packet.kind != PACKET_CONTEXT)
        return;
    unsigned lane = find_lane(survey, packet.lane);
    if (lane == MAX_LANES)
        return;
    if (packet.kind == PACKET_DATA) {
        survey->lanes[lane].packets++;
        return;
    }
    struct context *context = &survey->lanes[lane].context;
    unsigned known = context->known;
    protocol_vita49.read_context(&packet, context);
    if (context->known != known)
        intake_note(intake, packet.lane, packet.payload, packet.bits / 8, INT64_MIN);
}

void preview_context(const struct source *source, struct intake *intake)
{
    if (intake->watcher.see || choice_usual(intake->choice) != &protocol_vita49 ||
        !source->reader.is_regular || strcmp(source->name, "-") == 0)
        return;
    unsigned needed = protocol_needed_context(source->config);
    struct survey *survey = memory_new(1, sizeof(*survey));
    struct reader reader;
    struct tap tap = {0};
    struct error unused;

    if (reader_open(&reader, source->name, &unused) == 0 &&
        tap_open_file(&tap, &reader, source->config, &unused) == 0) {
        struct datagram datagram;
        int64_t arrival_ns;
        size_t packets = 0, bytes = 0;
        while (!atomic_load(&intake->stop_ns) && tap_next(&tap, &datagram, &arrival_ns) == 1) {
            atomic_fetch_add_explicit(&intake->turns, 1, memory_order_relaxed);
            if (!datagram.payload)
                continue;
            look_at(survey, &datagram, intake);
            bytes += datagram.bytes;
            unsigned wanted = needed | (bytes < FREQUENCY_SEARCH_BYTES ? CONTEXT_FREQUENCY : 0);
            if (++packets > OPENING_PACKETS && knows(survey, wanted))
                break;
        }
    }
    tap_close(&tap);
    reader_close(&reader);
    free(survey);
}
