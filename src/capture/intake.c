#include "capture/intake.h"

#include "base/clock.h"

#include <string.h>

static void publish(struct intake *intake, bool seal)
{
    ring_publish(intake->ring, intake->total, intake->horizon_ns, seal);
    intake->published_ns = clock_monotonic_ns();
    if (seal)
        intake->block = NULL;
}

/* One step of a wait for the drain, with `capture_waits` set. False once told to stop. */
static bool await_release(struct intake *intake)
{
    if (atomic_load(&intake->stop_ns))
        return false;
    bell_wait(&intake->ring->capture, 100 * NS_PER_MS);
    atomic_fetch_add(&intake->turns, 1);
    return true;
}

static struct block *acquire(struct intake *intake)
{
    struct ring *ring = intake->ring;
    struct block *block = ring_acquire(ring);
    if (block || !intake->waits)
        return block;
    atomic_store(&ring->capture_waits, true);
    while (!(block = ring_acquire(ring)) && await_release(intake))
        continue;
    atomic_store(&ring->capture_waits, false);
    return block;
}

uint8_t *intake_room(struct intake *intake, size_t bytes, size_t *room)
{
    const struct ring *ring = intake->ring;
    if (intake->block &&
        (ring->block_bytes - intake->used < bytes || intake->listed == ring->max_packets))
        publish(intake, true);
    if (!intake->block) {
        intake->block = acquire(intake);
        intake->used = intake->listed = 0;
    }
    *room = ring->block_bytes - intake->used;
    return intake->block ? intake->block->data + intake->used : NULL;
}

void intake_note_loss(struct intake *intake, uint64_t packets)
{
    intake->lost_before = (uint32_t)MIN(intake->lost_before + packets, UINT32_MAX);
}

static struct packet *list(struct intake *intake, int64_t arrival_ns)
{
    intake->horizon_ns = arrival_ns;
    if (!intake->block) {
        /* A file that was told to stop has lost nothing: it was just not read to its end. */
        atomic_fetch_add(&intake->lost_ring, !intake->waits);
        intake_note_loss(intake, 1);
        return NULL;
    }
    struct packet *packet = &intake->block->packets[intake->listed++];
    intake->total++;
    *packet = (struct packet){.arrival_ns = arrival_ns};
    return packet;
}

static bool lies_in_room(const struct intake *intake, const uint8_t *data)
{
    if (!intake->block || intake->listed == intake->ring->max_packets)
        return false;
    uintptr_t offset = (uintptr_t)data - (uintptr_t)intake->block->data;
    return offset >= intake->used && offset < intake->ring->block_bytes;
}

/* Lists the bytes as they lie in the block, with only their payload set. */
static struct packet *keep(struct intake *intake, const uint8_t *data, size_t bytes,
                           int64_t arrival_ns)
{
    if (!lies_in_room(intake, data)) {
        size_t room;
        uint8_t *copy = intake_room(intake, bytes, &room);
        if (copy && !lies_in_room(intake, data))
            data = memmove(copy, data, bytes);
    }
    struct packet *packet = list(intake, arrival_ns);
    if (!packet)
        return NULL;
    intake->used = (size_t)(data - intake->block->data) + bytes;
    packet->payload = data;
    return packet;
}

static struct packet *add_packet(struct intake *intake, const struct protocol_ops *protocol,
                                 const uint8_t *data, size_t bytes, int64_t arrival_ns)
{
    struct packet *packet = keep(intake, data, bytes, arrival_ns);
    if (!packet)
        return NULL;
    packet->flow = intake->flow ? flow_code(intake->flow) : 0;
    if (protocol) {
        protocol_read(protocol, &intake->parser, packet->payload, bytes, packet);
    } else {
        packet->kind = PACKET_UNREAD;
        packet->bits = (uint32_t)(8 * bytes);
        packet->lane = intake->parser.source;
        packet->count = intake->parser.bytes_seen;
        intake->parser.bytes_seen += bytes;
    }
    if (packet->kind == PACKET_DATA || packet->kind == PACKET_UNREAD) {
        packet->lost_before = intake->lost_before;
        intake->lost_before = 0;
    }
    return packet;
}

struct packet *intake_add(struct intake *intake, const uint8_t *data, size_t bytes,
                          int64_t arrival_ns)
{
    if (intake->watcher.see) {
        intake->watcher.see(intake->watcher.user, intake->flow, data, bytes, arrival_ns);
        return NULL;
    }
    const struct protocol_ops *protocol = atomic_load(&intake->choice->protocol);
    for (;;) {
        size_t length =
            protocol ? protocol_split(protocol, &intake->parser, data, bytes, intake->flow) : bytes;
        struct packet *packet = add_packet(intake, protocol, data, length, arrival_ns);
        if (length == bytes)
            return packet;
        data += length;
        bytes -= length;
    }
}

void intake_note(struct intake *intake, uint32_t lane, const void *data, size_t bytes,
                 int64_t arrival_ns)
{
    struct packet *packet = intake->watcher.see ? NULL : keep(intake, data, bytes, arrival_ns);
    if (!packet)
        return;
    packet->kind = PACKET_NOTE;
    packet->bits = (uint32_t)(8 * bytes);
    packet->lane = lane;
}

void intake_drop(struct intake *intake, enum drop_cause cause, int64_t arrival_ns)
{
    if (intake->watcher.miss) {
        intake->watcher.miss(intake->watcher.user, cause);
        return;
    }
    size_t room;
    intake_room(intake, 0, &room);
    struct packet *packet = list(intake, arrival_ns);
    if (packet)
        packet_drop(packet, cause);
}

void intake_mark(struct intake *intake, enum slice_mark mark, int64_t arrival_ns)
{
    size_t room;
    intake_room(intake, 0, &room);
    struct packet *packet = list(intake, arrival_ns);
    if (packet)
        *packet = (struct packet){.count = mark, .arrival_ns = arrival_ns, .kind = PACKET_MARK};
}

void intake_seal(struct intake *intake)
{
    if (intake->block)
        publish(intake, true);
}

void intake_drain(struct intake *intake)
{
    struct ring *ring = intake->ring;
    intake_seal(intake);
    atomic_store(&ring->capture_waits, true);
    while (atomic_load(&ring->released) != atomic_load(&ring->sealed) && await_release(intake))
        continue;
    atomic_store(&ring->capture_waits, false);
}

static int64_t publication_due_ns(const struct intake *intake)
{
    bool has_news = intake->total != atomic_load(&intake->ring->published);
    return intake->published_ns + (has_news ? intake->latency_ns : intake->report_ns);
}

void intake_tick(struct intake *intake)
{
    atomic_fetch_add_explicit(&intake->turns, 1, memory_order_relaxed);
    if (clock_monotonic_ns() >= publication_due_ns(intake))
        publish(intake, false);
}

bool intake_idle(struct intake *intake, int fd)
{
    intake_tick(intake);
    return bell_wait_for_input(&intake->ring->capture, fd,
                               publication_due_ns(intake) - clock_monotonic_ns());
}

void intake_finish(struct intake *intake)
{
    intake->horizon_ns = HORIZON_END;
    publish(intake, false);
}
