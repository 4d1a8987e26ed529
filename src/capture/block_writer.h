/* block_writer.h: how a source puts datagrams into its ring. Capture thread only, but for the
 * atomics. Nothing here allocates or logs. */
#pragma once

#include "base/counters.h"
#include "capture/flow.h"
#include "capture/ring.h"
#include "protocol/probe.h"

/* Takes the place of the ring, for `wirefft inspect`. `flow` is NULL outside captures. */
struct capture_hooks {
    void (*on_datagram)(void *user, const struct flow *flow, const uint8_t *data, size_t bytes,
                        int64_t arrival_ns);
    void (*on_drop)(void *user, enum drop_cause cause);
    void *user;
};

struct block_writer {
    struct ring *ring;
    const struct protocol_probe *probe;
    struct parser parser;
    const struct flow *flow;    /* of what a capture is adding */
    struct capture_hooks hooks; /* or zero */
    bool waits;                 /* for a free block, as a file can; a live source drops instead */
    int64_t latency_ns;         /* longest that a listed packet stays unpublished */
    int64_t report_ns;          /* how often an idle source publishes its horizon */

    _Atomic int64_t stop_ns; /* UTC at which a stop was asked for, or 0 */
    _Atomic uint64_t lost_kernel, lost_ring;
    _Atomic uint64_t heartbeats; /* counts up while the thread is not stuck */

    struct block *block;
    size_t used, listed; /* bytes and packets of that block */
    uint64_t total;      /* packets ever listed */
    uint32_t lost_before;
    int64_t published_until_ns;
    int64_t published_ns;
};

/* At least `bytes` of the current block for a source to read into, and in `room` how many there
 * are. NULL if the ring is full and the source may not wait, or was stopped while it did. */
uint8_t *block_writer_reserve(struct block_writer *block_writer, size_t bytes, size_t *room);
/* Lists one datagram. One that lies in the room stays where it is; any other is copied there, over
 * whatever has not been listed yet. Returns the last listed packet, or NULL if the ring was full.
 */
struct packet *block_writer_add(struct block_writer *block_writer, const uint8_t *data,
                                size_t bytes, int64_t arrival_ns);
/* Lists a copy of `data` as a PACKET_METADATA. */
void block_writer_add_metadata(struct block_writer *block_writer, uint32_t substream,
                               const void *data, size_t bytes, int64_t arrival_ns);
/* Lists a packet that is of no use, so that it is counted in its turn. */
void block_writer_add_drop(struct block_writer *block_writer, enum drop_cause cause,
                           int64_t arrival_ns);
void block_writer_add_marker(struct block_writer *block_writer, enum slice_marker marker,
                             int64_t arrival_ns);
/* Says that packets were lost just before the next one. */
void block_writer_report_loss(struct block_writer *block_writer, uint64_t packets);

/* Ends the current block, if there is one, before it is full. */
void block_writer_seal(struct block_writer *block_writer);
/* The same, and then waits until every block is free again, or a stop is asked for. */
void block_writer_drain(struct block_writer *block_writer);
/* Publishes if `latency` has passed. */
void block_writer_publish_if_due(struct block_writer *block_writer);
/* Sleeps until `fd` is readable, a publication is due or a stop is asked for. Returns whether
 * `fd` is readable. */
bool block_writer_poll(struct block_writer *block_writer, int fd);
/* Publishes the rest, and the end of the source. */
void block_writer_finish(struct block_writer *block_writer);
