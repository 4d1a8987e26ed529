/* state.h: the sequencer's inside, shared by its three parts.
 *
 *   sequencer.c  begins and ends segments, and follows context packets
 *   admit.c      places the packets that fit a running segment
 *   doubt.c      holds those that do not, until later ones tell what they were
 *
 * A segment is opening while its first packets gather in `waiting`. The segment before it stays
 * running meanwhile, for stragglers from before the cut. Once the opening is resolved, the packets
 * that waited pass through again, by way of `replay`. */
#pragma once

#include "placement/held.h"
#include "placement/lane.h"
#include "placement/roster.h"
#include "placement/sequencer.h"

struct sequencer {
    struct sequencer_setup setup;
    const struct input_config *input;
    struct counting counting;
    struct roster roster;
    struct counters counters; /* samples and bytes: of ended segments only */
    struct held_queue waiting, doubts, replay;
    bool is_done, has_failed;
    struct error error;
    int64_t last_arrival_ns; /* of a packet that was placed or may yet be */
    long double seconds_left;

    bool is_opening;
    const char *reason;   /* for the segment that is opening */
    bool follows_silence; /* so a lone packet is a stray, not a very short segment */
    bool has_newcomer;
    uint32_t newcomer;
    const struct sender *undescribed; /* keeps the first segment from opening */
    int64_t undescribed_since_ns;
    int64_t cut;

    bool is_running, has_run, has_placed;
    struct segment segment;
    struct lane lanes[MAX_LANES];
    unsigned last_lane;
    int64_t lead;  /* position of the furthest head */
    int64_t end;   /* of the furthest packet */
    int64_t limit; /* where --duration ends */
    int64_t lag_bits, gap_bits;
    uint64_t tick; /* packets that have moved a head on */
};

/* sequencer.c. Starts an opening. Packets before `position` still go to the running segment. */
void sequencer_cut(struct sequencer *seq, int64_t position, const char *reason);

/* admit.c */
struct lane *admit_find_lane(struct sequencer *seq, uint32_t id);
/* Returns false, having cut the segment, if the packet belongs to the next one. */
bool admit_packet(struct sequencer *seq, const struct packet *packet);
/* During an opening. Returns whether the packet belonged to the segment that is ending. */
bool admit_straggler(struct sequencer *seq, const struct packet *packet);
/* Takes a packet whose position is beyond doubt. */
void admit_at(struct sequencer *seq, struct lane *lane, const struct packet *packet,
              int64_t position);
/* Reports as missing what the lane awaits before `floor`. */
void admit_give_up(struct sequencer *seq, struct lane *lane, int64_t floor);
/* The position before which the lane awaits nothing any more. */
int64_t admit_floor(const struct sequencer *seq, const struct lane *lane);
/* Whether the packet's timestamp is too far from the counted time. */
bool admit_has_drifted(const struct sequencer *seq, const struct lane *lane,
                       const struct packet *packet, int64_t position);

/* doubt.c. `lane` is NULL for a lane that the segment does not track. */
void doubt_hold(struct sequencer *seq, struct lane *lane, const struct packet *packet,
                enum drop_cause cause, bool is_early);
/* After a head has moved on from `old_head`: some doubts now fit, and some are too old. */
void doubt_review(struct sequencer *seq, struct lane *lane, int64_t old_head);
/* No more packets will come. Returns whether that settled a jump, leaving packets to replay. */
bool doubt_conclude(struct sequencer *seq);
/* At a cut: doubts that may be the next segment's first packets go to `replay`; the rest drop. */
void doubt_hand_over(struct sequencer *seq);
