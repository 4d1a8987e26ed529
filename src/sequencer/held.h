/* held.h: packets that wait for a verdict. Each is a copy, so that it ties up no block. */
#pragma once

#include "base/counters.h"
#include "protocol/packet.h"

#include <sys/queue.h>

/* What is noted about a packet that did not fit. */
struct probation {
    enum drop_cause cause; /* if nothing comes of it */
    uint64_t tick;         /* packets that had moved a head on by then */
    bool is_early;         /* within `reorder`, but further ahead than `max_gap` */
};

struct held {
    TAILQ_ENTRY(held) link;
    struct packet packet;
    struct probation probation;
    bool is_retuned; /* a context packet that changes its lane waits before it */
    unsigned vote;   /* of an unread one: the candidate that recognised it */
    size_t bytes;    /* that it takes */
    uint8_t payload[];
};

struct held_queue {
    TAILQ_HEAD(held_list, held) list;
    size_t count, bytes;
    size_t n_metadata; /* of `count`: they were never received */
};

void held_init(struct held_queue *queue);
struct held *held_append(struct held_queue *queue, const struct packet *packet);
/* The caller frees it. */
struct held *held_remove(struct held_queue *queue, struct held *held);
void held_move(struct held_queue *from, struct held *held, struct held_queue *to);
/* Puts all of `from` before what `to` holds. */
void held_move_all_before(struct held_queue *from, struct held_queue *to);
void held_clear(struct held_queue *queue);

/* The body may remove `item`. */
#define HELD_FOREACH(item, queue)                                                                  \
    for (struct held * (item) = TAILQ_FIRST(&(queue)->list), *next_;                               \
         (item) && (next_ = TAILQ_NEXT(item, link), true); (item) = next_)
