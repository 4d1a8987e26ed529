/* block_writer.h: writes a source's datagrams into the blocks of its ring.
 *
 * Each datagram is parsed and appended to its block's packet list ("listed"). The dispatcher sees
 * it once the list is published. Capture thread only, except for the atomic members. Nothing here
 * allocates or logs. */
#pragma once

#include "base/counters.h"
#include "capture/flow.h"
#include "capture/ring.h"
#include "protocol/probe.h"

/* Callbacks that receive the datagrams instead of the ring, for `wirefft inspect`. `flow` is NULL
 * unless the source is read through libpcap. */
struct capture_hooks {
    void (*on_datagram)(void *user, const struct flow *flow, const uint8_t *data, size_t bytes,
                        int64_t arrival_ns);
    void (*on_drop)(void *user, enum drop_cause cause);
    void (*on_description)(void *user, const struct context *context);
    void *user;
};

struct block_writer {
    struct ring *ring;
    struct protocol_probe *probe;
    struct parser parser;
    /* Zero but for the origin of the datagram being added. Copying it is faster than clearing a
     * packet. */
    struct packet blank;
    const struct flow *flow;    /* that origin in full, if from libpcap; else NULL */
    struct capture_hooks hooks; /* zeroed when unused */
    bool waits;                 /* if the ring is full, wait (files) rather than drop (live) */
    bool is_stream;          /* what is added arrived at the last poll or check for publication */
    bool has_broken_off;     /* the next samples do not continue the last */
    int64_t latency_ns;      /* longest time that a listed packet stays unpublished */
    int64_t idle_publish_ns; /* how often an idle source publishes published_until_ns */

    /* A stream's clock is the monotonic one plus `skew_ns`. While bytes are read a second time,
     * `backdated_ns` stands in for the monotonic time, and otherwise it is 0. */
    int64_t skew_ns, backdated_ns;
    /* UTC less that clock, if the stream tells the time itself; else 0. */
    _Atomic int64_t utc_offset_ns;
    atomic_bool is_clock_stopped; /* so that no pause counts as silence */

    _Atomic int64_t stop_ns; /* the monotonic time at which a stop was requested, or 0 */
    _Atomic uint64_t lost_kernel, lost_checksum, lost_ring;
    /* Captured frames with an EtherType of their own, and the latest one's. */
    _Atomic uint64_t raw_frames;
    atomic_uint raw_ethertype;
    _Atomic uint64_t heartbeats; /* counts up while the thread is not stuck */

    struct block *block;
    size_t used, listed; /* bytes used and packets listed in that block */
    uint64_t total;      /* packets ever listed */
    /* Packets lost since the last datagram. The next one carries this count. */
    uint32_t lost_before;
    int64_t published_until_ns;
    int64_t published_ns;
};

/* Returns the free space of the current block, at least `bytes` long, for a source to read into,
 * and stores its length in `free_bytes`. Starts a new block if necessary. Returns NULL if the ring
 * is full and the source may not wait, or was stopped while waiting. */
uint8_t *block_writer_reserve(struct block_writer *block_writer, size_t bytes, size_t *free_bytes);
/* Lists the packets of one datagram. A datagram that was read into the block stays
 * in place, in whatever order it comes. Any other is copied to the start of the free space,
 * overwriting data that is not yet listed. Returns the last packet listed, or NULL if the ring was
 * full or the hooks took the datagram. */
struct packet *block_writer_add(struct block_writer *block_writer, const uint8_t *data,
                                size_t bytes, int64_t arrival_ns);
/* Lists a copy of `data` as a PACKET_METADATA or a PACKET_DESCRIPTION. */
void block_writer_add_metadata(struct block_writer *block_writer, enum packet_kind kind,
                               uint32_t substream, const void *data, size_t bytes,
                               int64_t arrival_ns);
/* Lists a PACKET_DROP for an unusable packet, so that the drop is counted in arrival order. */
void block_writer_add_drop(struct block_writer *block_writer, enum drop_cause cause,
                           int64_t arrival_ns);
void block_writer_add_marker(struct block_writer *block_writer, enum slice_marker marker,
                             int64_t arrival_ns);
/* Sets a stream's clock, so that what is added next is dated `utc_ns`. Its first call only fixes
 * the date, and the later ones move the clock. */
void block_writer_set_time(struct block_writer *block_writer, int64_t utc_ns);
/* Lets what is added next arrive at an earlier monotonic time, or with 0 at the present again. */
void block_writer_backdate(struct block_writer *block_writer, int64_t arrival_ns);
/* Records that `packets` were lost just before the next datagram. */
void block_writer_report_loss(struct block_writer *block_writer, uint64_t packets);

/* Any thread. Fails, naming their EtherType, if most of so many frames had one of their own. */
int block_writer_refuse_raw_frames(const struct block_writer *block_writer, uint64_t frames,
                                   struct error *err);

/* Seals and publishes the current block, if there is one, before it is full. */
void block_writer_seal(struct block_writer *block_writer);
/* Seals the current block, then waits until every block is free again or a stop is requested. */
void block_writer_drain(struct block_writer *block_writer);
/* Publishes if latency_ns has passed since the last publication, or idle_publish_ns if no packet is
 * new. Also counts a heartbeat. */
void block_writer_publish_if_due(struct block_writer *block_writer);
/* Sleeps until `fd` is readable, a publication is due or a stop is requested. Returns whether `fd`
 * is readable. */
bool block_writer_poll(struct block_writer *block_writer, int fd);
/* Publishes the remaining packets, and marks the source as ended. */
void block_writer_finish(struct block_writer *block_writer);
