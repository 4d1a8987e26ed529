#include "capture/block_writer.h"

#include "base/clock.h"

#include <string.h>

static void publish(struct block_writer *block_writer, bool seal)
{
    ring_publish(block_writer->ring, block_writer->total, block_writer->published_until_ns, seal);
    block_writer->published_ns = clock_monotonic_ns();
    if (seal)
        block_writer->block = NULL;
}

/* Waits up to 100 ms for the drain thread to release a block. The caller must have set
 * `capture_waits`. Returns false, without waiting, if a stop was requested. */
static bool await_release(struct block_writer *block_writer)
{
    if (atomic_load(&block_writer->stop_ns))
        return false;
    wakeup_wait(&block_writer->ring->capture, 100 * NS_PER_MS);
    atomic_fetch_add(&block_writer->heartbeats, 1);
    return true;
}

static struct block *acquire(struct block_writer *block_writer)
{
    struct ring *ring = block_writer->ring;
    struct block *block = ring_acquire(ring);
    if (block || !block_writer->waits)
        return block;
    atomic_store(&ring->capture_waits, true);
    while (!(block = ring_acquire(ring)) && await_release(block_writer))
        continue;
    atomic_store(&ring->capture_waits, false);
    return block;
}

uint8_t *block_writer_reserve(struct block_writer *block_writer, size_t bytes, size_t *free_bytes)
{
    const struct ring *ring = block_writer->ring;
    if (block_writer->block && (ring->block_bytes - block_writer->used < bytes ||
                                block_writer->listed == ring->max_packets))
        publish(block_writer, true);
    if (!block_writer->block) {
        block_writer->block = acquire(block_writer);
        block_writer->used = block_writer->listed = 0;
    }
    *free_bytes = ring->block_bytes - block_writer->used;
    return block_writer->block ? block_writer->block->data + block_writer->used : NULL;
}

void block_writer_report_loss(struct block_writer *block_writer, uint64_t packets)
{
    block_writer->lost_before = (uint32_t)MIN(block_writer->lost_before + packets, UINT32_MAX);
}

static struct packet *append_packet(struct block_writer *block_writer, int64_t arrival_ns)
{
    arrival_ns = block_writer->is_stream ? block_writer->published_until_ns : arrival_ns;
    block_writer->published_until_ns = arrival_ns;
    if (!block_writer->block) {
        /* A file gets here only after a stop request. Its unread packets are not a ring drop. */
        atomic_fetch_add(&block_writer->lost_ring, !block_writer->waits);
        block_writer_report_loss(block_writer, 1);
        return NULL;
    }
    struct packet *packet = &block_writer->block->packets[block_writer->listed++];
    block_writer->total++;
    /* The dispatcher's processor read these lines last, so fetch them early. */
    __builtin_prefetch(packet + 8, 1);
    __builtin_prefetch((char *)(packet + 8) + 64, 1);
    *packet = block_writer->blank;
    packet->arrival_ns = arrival_ns;
    return packet;
}

static bool can_stay(const struct block_writer *block_writer, const uint8_t *data)
{
    return block_writer->block && block_writer->listed < block_writer->ring->max_packets &&
           (uintptr_t)data - (uintptr_t)block_writer->block->data < block_writer->ring->block_bytes;
}

/* Lists the bytes as one packet, first copying them into the block unless they are already there.
 * Sets only the packet's payload pointer, arrival time and origin. */
static struct packet *store_payload(struct block_writer *block_writer, const uint8_t *data,
                                    size_t bytes, int64_t arrival_ns)
{
    if (!can_stay(block_writer, data)) {
        size_t free_bytes;
        uint8_t *copy = block_writer_reserve(block_writer, bytes, &free_bytes);
        if (copy && !can_stay(block_writer, data))
            data = memmove(copy, data, bytes);
    }
    struct packet *packet = append_packet(block_writer, arrival_ns);
    if (!packet)
        return NULL;
    block_writer->used =
        MAX(block_writer->used, (size_t)(data - block_writer->block->data) + bytes);
    packet->payload = data;
    return packet;
}

static struct packet *add_packet(struct block_writer *block_writer, unsigned chosen,
                                 const uint8_t *data, size_t bytes, int64_t arrival_ns)
{
    struct packet *packet = store_payload(block_writer, data, bytes, arrival_ns);
    if (!packet)
        return NULL;
    if (chosen) {
        protocol_read(block_writer->probe->candidates[chosen - 1], &block_writer->parser,
                      packet->payload, bytes, packet);
        packet->datagram_bytes = (uint16_t)bytes;
        packet->parsed_by = (uint8_t)chosen;
    } else {
        packet->kind = PACKET_UNPARSED;
        packet->bits = (uint32_t)(8 * bytes);
        packet->count = block_writer->parser.bytes_seen;
        block_writer->parser.bytes_seen += bytes;
    }
    packet->lost_before = block_writer->lost_before;
    block_writer->lost_before = 0;
    if (block_writer->has_broken_off &&
        (packet->kind == PACKET_DATA || packet->kind == PACKET_UNPARSED)) {
        packet->is_discontinuity = true;
        block_writer->has_broken_off = false;
    }
    return packet;
}

struct packet *block_writer_add(struct block_writer *block_writer, const uint8_t *data,
                                size_t bytes, int64_t arrival_ns)
{
    if (block_writer->hooks.on_datagram) {
        block_writer->hooks.on_datagram(block_writer->hooks.user, block_writer->flow, data, bytes,
                                        block_writer->is_stream ? block_writer->published_until_ns
                                                                : arrival_ns);
        return NULL;
    }
    unsigned chosen = atomic_load(&block_writer->probe->chosen);
    for (;;) {
        size_t length = chosen ? protocol_split(block_writer->probe->candidates[chosen - 1],
                                                &block_writer->parser, data, &bytes,
                                                block_writer->blank.origin.is_captured)
                               : bytes;
        struct packet *packet = add_packet(block_writer, chosen, data, length, arrival_ns);
        if (length == bytes)
            return packet;
        data += length;
        bytes -= length;
    }
}

void block_writer_add_metadata(struct block_writer *block_writer, enum packet_kind kind,
                               uint32_t substream, const void *data, size_t bytes,
                               int64_t arrival_ns)
{
    if (block_writer->hooks.on_description && kind == PACKET_DESCRIPTION)
        block_writer->hooks.on_description(block_writer->hooks.user, data);
    struct packet *packet = block_writer->hooks.on_datagram
                                ? NULL
                                : store_payload(block_writer, data, bytes, arrival_ns);
    if (!packet)
        return;
    packet->kind = (uint8_t)kind;
    packet->bits = (uint32_t)(8 * bytes);
    packet->substream = substream;
}

void block_writer_add_drop(struct block_writer *block_writer, enum drop_cause cause,
                           int64_t arrival_ns)
{
    if (block_writer->hooks.on_drop) {
        block_writer->hooks.on_drop(block_writer->hooks.user, cause);
        return;
    }
    size_t free_bytes;
    block_writer_reserve(block_writer, 0, &free_bytes);
    struct packet *packet = append_packet(block_writer, arrival_ns);
    if (packet)
        packet_drop(packet, cause);
}

void block_writer_add_marker(struct block_writer *block_writer, enum slice_marker marker,
                             int64_t arrival_ns)
{
    size_t free_bytes;
    block_writer_reserve(block_writer, 0, &free_bytes);
    struct packet *packet = append_packet(block_writer, arrival_ns);
    if (packet)
        *packet = (struct packet){.count = marker, .arrival_ns = arrival_ns, .kind = PACKET_MARKER};
}

/* A stream's bytes arrive when they are read. */
static void read_clock(struct block_writer *block_writer, int64_t now_ns)
{
    if (block_writer->is_stream && !atomic_load(&block_writer->is_clock_stopped))
        block_writer->published_until_ns =
            (block_writer->backdated_ns ? block_writer->backdated_ns : now_ns) +
            block_writer->skew_ns;
}

void block_writer_set_time(struct block_writer *block_writer, int64_t utc_ns)
{
    if (!atomic_load(&block_writer->utc_offset_ns))
        atomic_store(&block_writer->utc_offset_ns, utc_ns - block_writer->published_until_ns);
    int64_t time_ns = utc_ns - atomic_load(&block_writer->utc_offset_ns);
    block_writer->skew_ns += time_ns - block_writer->published_until_ns;
    block_writer->published_until_ns = time_ns;
}

void block_writer_backdate(struct block_writer *block_writer, int64_t arrival_ns)
{
    block_writer->backdated_ns = arrival_ns;
    read_clock(block_writer, clock_monotonic_ns());
}

int block_writer_refuse_raw_frames(const struct block_writer *block_writer, uint64_t frames,
                                   struct error *err)
{
    uint64_t count = atomic_load(&block_writer->raw_frames);
    if (2 * count <= frames)
        return 0;
    return error_set(
        err,
        "%ju frames have an EtherType of their own, 0x%04X, and wirefft reads only UDP; have the "
        "sender add IP and UDP headers, or pipe its payloads in with input.packet_bytes",
        (uintmax_t)count, atomic_load(&block_writer->raw_ethertype));
}

void block_writer_seal(struct block_writer *block_writer)
{
    if (block_writer->block)
        publish(block_writer, true);
}

void block_writer_drain(struct block_writer *block_writer)
{
    struct ring *ring = block_writer->ring;
    block_writer_seal(block_writer);
    atomic_store(&ring->capture_waits, true);
    while (atomic_load(&ring->released) != atomic_load(&ring->sealed) &&
           await_release(block_writer))
        continue;
    atomic_store(&ring->capture_waits, false);
}

static int64_t publication_due_ns(const struct block_writer *block_writer)
{
    bool has_unpublished = block_writer->total != atomic_load(&block_writer->ring->published);
    return block_writer->published_ns +
           (has_unpublished ? block_writer->latency_ns : block_writer->idle_publish_ns);
}

void block_writer_publish_if_due(struct block_writer *block_writer)
{
    atomic_fetch_add_explicit(&block_writer->heartbeats, 1, memory_order_relaxed);
    int64_t now_ns = clock_monotonic_ns();
    read_clock(block_writer, now_ns);
    if (now_ns >= publication_due_ns(block_writer))
        publish(block_writer, false);
}

bool block_writer_poll(struct block_writer *block_writer, int fd)
{
    block_writer_publish_if_due(block_writer);
    int64_t wait_ns = atomic_load(&block_writer->stop_ns)
                          ? 0
                          : publication_due_ns(block_writer) - clock_monotonic_ns();
    bool is_readable = wakeup_wait_for_input(&block_writer->ring->capture, fd, wait_ns);
    read_clock(block_writer, clock_monotonic_ns());
    return is_readable;
}

void block_writer_finish(struct block_writer *block_writer)
{
    block_writer->published_until_ns = PUBLISHED_ALL;
    publish(block_writer, false);
}
