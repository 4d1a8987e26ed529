/* probation.h: holds the packets that do not fit the running segment. If enough of them agree with
 * each other, they show a burst of loss, a restart or a new substream. Otherwise they time out and
 * are dropped. It reads the placer, and leaves all changes there to its caller. */
#pragma once

#include "sequencer/admission.h"
#include "sequencer/held.h"

struct probation {
    struct held_queue queue;
    struct held_queue *replay; /* takes the packets that are to be routed again */
    struct counters *counters;
    struct placer *placer;
    struct counting counting;
    bool has_early; /* some held packet may be early */
    /* For each substream of the segment: the packets held since its head last advanced, which was
     * at `tick`. */
    struct {
        uint64_t tick;
        unsigned count;
    } streaks[MAX_SUBSTREAMS];
};

/* A jump that held packets have confirmed. */
struct jump {
    struct substream *substream; /* NULL if there is none */
    /* For a gap: the first packet after it, which the caller places and releases. The packets that
     * follow it are in `replay`. */
    struct held *first;
    int64_t position;
    /* Otherwise: why a new segment must begin, and the flow of its first packet. */
    const char *reason;
    struct origin origin;
};

/* Holds a packet. `substream` is NULL if the segment does not track the packet's substream. */
void probation_hold(struct probation *probation, const struct substream *substream,
                    const struct packet *packet, const struct verdict *verdict);
/* Returns how many held packets, of distinct positions, agree with this one. It stops counting at
 * PERSISTENT_PACKETS. */
size_t probation_count_agreeing(struct probation *probation, const struct substream *substream,
                                const struct packet *packet);
/* Returns how many of the substream's packets were held since its head last advanced. */
unsigned probation_streak(const struct probation *probation, const struct substream *substream);
/* Call after holding a packet of a tracked substream. */
struct jump probation_find_jump(struct probation *probation, struct substream *substream,
                                const struct packet *packet);
/* Call after the head has advanced from `old_head`. Moves the held packets that now fit to
 * `replay`, and drops those that have timed out. */
void probation_review(struct probation *probation, const struct substream *substream,
                      int64_t old_head);
/* Like probation_find_jump, but content with fewer packets, since no more are in sight. */
struct jump probation_find_last_jump(struct probation *probation);
/* Call when no more packets will come. If there is no jump, drops every held packet. Otherwise the
 * caller acts on it, empties `replay` and calls again. */
struct jump probation_finish(struct probation *probation);
/* At a split, moves the held packets that may begin the next segment to `replay`, and drops the
 * rest. */
void probation_requeue(struct probation *probation);
void probation_drop_substream(struct probation *probation, uint32_t id, enum drop_cause cause);
void probation_drop_out_of_step(struct probation *probation, uint32_t id);
/* Call when a segment begins. */
void probation_begin(struct probation *probation, struct counting counting);
