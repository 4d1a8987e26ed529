/* held.h: queues of held packets, which the sequencer cannot place or drop yet. Each is a copy, so
 * that its block can be reused. */
#pragma once

#include "base/counters.h"
#include "protocol/packet.h"

#include <sys/queue.h>

struct held {
    TAILQ_ENTRY(held) link;
    struct packet packet;
    /* The notes of the part whose queue holds the packet. */
    union {
        struct {
            unsigned vote;      /* the index of the candidate protocol that recognised it */
            unsigned followers; /* unrecognised datagrams that came after it in its flow */
        } probe;
        bool follows_change; /* acquisition: a change to its context is queued before it */
        struct on_probation {
            enum drop_cause cause; /* what it is dropped as if no later packets confirm it */
            bool is_early;         /* it needs confirming, yet lies within input.reorder */
            uint64_t tick;         /* the placer's tick when it was held */
            int64_t wrap_bits;     /* what unwrap_locate added to its position */
        } probation;
    };
    size_t bytes; /* of memory, including this header */
    uint8_t payload[];
};

TAILQ_HEAD(held_list, held);

/* Released copies, kept for reuse so that steady late traffic allocates nothing. A zeroed struct is
 * an empty pool. */
struct held_pool {
    struct held *spares[64];
    unsigned count;
};

struct held_queue {
    struct held_list list;
    struct held_pool *pool;
    size_t count, bytes;
    size_t n_metadata; /* how many of `count` are metadata, which is not counted as received */
};

void held_pool_clear(struct held_pool *pool);
/* Returns a copy that is in no queue to the pool. Accepts NULL. */
void held_release(struct held_pool *pool, struct held *held);

void held_init(struct held_queue *queue, struct held_pool *pool);
struct held *held_append(struct held_queue *queue, const struct packet *packet);
/* Unlinks `held` and returns it. The caller releases it. */
struct held *held_remove(struct held_queue *queue, struct held *held);
/* Unlinks and releases `held`. */
void held_delete(struct held_queue *queue, struct held *held);
void held_move(struct held_queue *from, struct held *held, struct held_queue *to);
/* Has a packet trade places with the one before it. */
void held_move_back(struct held_queue *queue, struct held *held);
/* Moves every packet of `from` to the front of `to`, keeping their order. */
void held_move_all_before(struct held_queue *from, struct held_queue *to);
void held_clear(struct held_queue *queue);

static inline struct held *held_first(const struct held_queue *queue)
{
    return TAILQ_FIRST(&queue->list);
}

static inline struct held *held_previous(const struct held *held)
{
    return TAILQ_PREV(held, held_list, link);
}

/* Returns how many of the queue's packets were counted as received. */
static inline size_t held_received(const struct held_queue *queue)
{
    return queue->count - queue->n_metadata;
}

/* The body may remove `item`. */
#define HELD_FOREACH(item, queue)                                                                  \
    for (struct held * (item) = TAILQ_FIRST(&(queue)->list), *next_;                               \
         (item) && (next_ = TAILQ_NEXT(item, link), true); (item) = next_)
