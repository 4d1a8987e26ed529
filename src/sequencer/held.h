/* held.h: queues of held packets, which the sequencer cannot place or drop yet. Each is a copy, so
 * that its block can be reused. */
#pragma once

#include "base/counters.h"
#include "protocol/packet.h"

#include <sys/queue.h>

/* The state of a packet on probation: one that did not fit, and waits for later packets to show
 * whether it is a stray or the start of a jump. */
struct probation {
    enum drop_cause cause; /* what it is dropped as if no later packets confirm it */
    /* The sequencer's tick when the packet was held. For an unparsed datagram, probe.c counts here
     * the unrecognised datagrams that followed it. */
    uint64_t tick;
    bool is_early; /* ahead by more than input.max_gap, but within input.reorder */
};

struct held {
    TAILQ_ENTRY(held) link;
    struct packet packet;
    struct probation probation;
    bool follows_change; /* a change to its substream's context is queued before it */
    unsigned vote;       /* if unparsed: the index of the candidate protocol that recognised it */
    size_t bytes;        /* of memory, including this header */
    uint8_t payload[];
};

struct held_queue {
    TAILQ_HEAD(held_list, held) list;
    size_t count, bytes;
    size_t n_metadata; /* how many of `count` are metadata, which is not counted as received */
};

void held_init(struct held_queue *queue);
struct held *held_append(struct held_queue *queue, const struct packet *packet);
/* Unlinks `held` and returns it. The caller frees it. */
struct held *held_remove(struct held_queue *queue, struct held *held);
void held_move(struct held_queue *from, struct held *held, struct held_queue *to);
/* Moves every packet of `from` to the front of `to`, keeping their order. */
void held_move_all_before(struct held_queue *from, struct held_queue *to);
void held_clear(struct held_queue *queue);

/* The body may remove `item`. */
#define HELD_FOREACH(item, queue)                                                                  \
    for (struct held * (item) = TAILQ_FIRST(&(queue)->list), *next_;                               \
         (item) && (next_ = TAILQ_NEXT(item, link), true); (item) = next_)
