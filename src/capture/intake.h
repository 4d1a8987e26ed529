/* intake.h: how a source puts datagrams into its ring. Capture thread only, but for the atomics.
 * Nothing here allocates or logs. */
#pragma once

#include "base/counters.h"
#include "capture/flow.h"
#include "capture/ring.h"
#include "protocol/choice.h"

/* Takes the place of the ring, for `wirefft inspect`. `flow` is NULL outside captures. */
struct watcher {
    void (*see)(void *user, const struct flow *flow, const uint8_t *data, size_t bytes,
                int64_t arrival_ns);
    void (*miss)(void *user, enum drop_cause cause);
    void *user;
};

struct intake {
    struct ring *ring;
    const struct choice *choice;
    struct parser parser;
    const struct flow *flow; /* of what a capture is adding */
    struct watcher watcher;  /* or zero */
    bool waits;              /* for a free block, as a file can; a live source drops instead */
    int64_t latency_ns;      /* longest that a listed packet stays unpublished */
    int64_t report_ns;       /* how often an idle source publishes its horizon */

    _Atomic int64_t stop_ns; /* UTC at which a stop was asked for, or 0 */
    _Atomic uint64_t lost_kernel, lost_ring;
    _Atomic uint64_t turns; /* counts up while the thread is not stuck */

    struct block *block;
    size_t used, listed; /* bytes and packets of that block */
    uint64_t total;      /* packets ever listed */
    uint32_t lost_before;
    int64_t horizon_ns;
    int64_t published_ns;
};

/* At least `bytes` of the current block for a source to read into, and in `room` how many there
 * are. NULL if the ring is full and the source may not wait, or was stopped while it did. */
uint8_t *intake_room(struct intake *intake, size_t bytes, size_t *room);
/* Lists one datagram. One that lies in the room stays where it is; any other is copied there, over
 * whatever has not been listed yet. Returns the last listed packet, or NULL if the ring was full.
 */
struct packet *intake_add(struct intake *intake, const uint8_t *data, size_t bytes,
                          int64_t arrival_ns);
/* Lists a copy of `data` as a PACKET_NOTE. */
void intake_note(struct intake *intake, uint32_t lane, const void *data, size_t bytes,
                 int64_t arrival_ns);
/* Lists a packet that is of no use, so that it is counted in its turn. */
void intake_drop(struct intake *intake, enum drop_cause cause, int64_t arrival_ns);
void intake_mark(struct intake *intake, enum slice_mark mark, int64_t arrival_ns);
/* Says that packets were lost just before the next one. */
void intake_note_loss(struct intake *intake, uint64_t packets);

/* Ends the current block, if there is one, before it is full. */
void intake_seal(struct intake *intake);
/* The same, and then waits until every block is free again, or a stop is asked for. */
void intake_drain(struct intake *intake);
/* Publishes if `latency` has passed. */
void intake_tick(struct intake *intake);
/* Sleeps until `fd` is readable, a publication is due or a stop is asked for. Returns whether
 * `fd` is readable. */
bool intake_idle(struct intake *intake, int fd);
/* Publishes the rest, and the end of the source. */
void intake_finish(struct intake *intake);
