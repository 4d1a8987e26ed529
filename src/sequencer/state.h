/* state.h: the sequencer's inside, shared by its parts.
 *
 *   probe.c  holds the first datagrams, until they tell which protocol they are
 *   sequencer.c  begins and ends segments
 *   acquire_queue.c    holds a segment's first packets, until they are enough to open it
 *   describe.c   follows what context packets and headers say of the samples
 *   admit.c      places the packets that fit a running segment
 *   probation.c      holds those that do not, until later ones tell what they were
 *   collision.c      tells two senders in a capture from one that is spread over several flows
 *
 * A segment is opening while its first packets gather in `waiting`. The segment before it stays
 * running meanwhile, for stragglers from before the cut. Once the opening is resolved, the packets
 * that waited pass through again, by way of `replay`. */
#pragma once

#include "sequencer/held.h"
#include "sequencer/sequencer.h"
#include "sequencer/substream.h"
#include "sequencer/substream_table.h"

struct sequencer {
    struct sequencer_setup setup;
    const struct input_config *input;
    const struct protocol_ops *protocol; /* NULL until it is known */
    struct counting counting;
    struct table table;
    struct counters counters; /* samples and bytes: of ended segments only */
    struct held_queue unparsed, acquire_queue, probation, replay;
    bool is_done, has_failed;
    struct error error;
    int64_t last_arrival_ns; /* of a packet that was placed or may yet be */
    long double seconds_left;

    unsigned votes[MAX_CANDIDATES];
    uint32_t unparsed_loss; /* before the next data packet */
    size_t single_bytes;    /* as in struct parser */

    bool has_packing; /* some lane's payloads must be squeezed */
    uint8_t repacked[MAX_DATAGRAM];

    bool is_acquiring;
    const char *reason;   /* for the segment that is opening */
    bool follows_silence; /* so a lone packet is a stray, not a very short segment */
    bool has_new_substream;
    uint32_t new_substream;
    const struct substream_entry *undescribed; /* keeps the first segment from opening */
    int64_t undescribed_since_ns;
    int64_t discontinuity;

    bool is_running, has_run, has_placed;
    struct segment segment;
    struct substream substreams[MAX_SUBSTREAMS];
    unsigned last_substream;
    int64_t lead;  /* position of the furthest head */
    int64_t end;   /* of the furthest packet */
    int64_t limit; /* where --duration ends */
    int64_t lag_bits, gap_bits;
    uint64_t tick; /* packets that have moved a head on */

    /* A flow whose segment another has lately ended; or zero. */
    struct displaced {
        uint32_t substream, flow, by_flow;
        unsigned returns; /* its packets since */
    } displaced;
};

/* probe.c */
void probe_add(struct sequencer *seq, const struct packet *unparsed);
/* Decides by the datagrams so far, of which there must be some. */
void probe_finish(struct sequencer *seq);
void probe_select(struct sequencer *seq, const struct protocol_ops *protocol);

/* sequencer.c. A parsed packet that has been counted as received. */
void sequencer_push_parsed(struct sequencer *seq, const struct packet *packet);
/* Starts an opening. Packets before `position` still go to the running segment. */
void sequencer_split(struct sequencer *seq, int64_t position, const char *reason);
/* With `error` set. */
void sequencer_fail(struct sequencer *seq);
/* With `segment` and `lanes` set by an opening. */
void sequencer_begin_segment(struct sequencer *seq, int64_t lag_bits);
/* If one is running. */
void sequencer_end_segment(struct sequencer *seq);

/* acquire_queue.c. A data packet that no running segment takes. */
void acquire_queue_add(struct sequencer *seq, const struct packet *packet);
/* Opens a segment or drops some of those that wait; the rest go to `replay`. */
void acquire_queue_resolve(struct sequencer *seq, bool is_final);
/* The first segment waits, for a while, for the context of every lane that keeps sending. */
bool acquire_queue_needs_context(struct sequencer *seq, int64_t now_ns);

/* describe.c. A context packet or a note. */
void describe_context(struct sequencer *seq, const struct packet *packet);
/* A data packet, once and in order of arrival. */
void describe_format_code(struct sequencer *seq, const struct packet *packet);
/* Rewrites a data packet's payload into `out` if its lane is loosely packed. */
void describe_repack(struct sequencer *seq, struct packet *packet, uint8_t *out);

/* admit.c */
struct substream *admit_find_substream(struct sequencer *seq, uint32_t id);
/* Returns false, having cut the segment, if the packet belongs to the next one. */
bool admit_packet(struct sequencer *seq, const struct packet *packet);
/* During an opening. Returns whether the packet belonged to the segment that is ending. */
bool admit_straggler(struct sequencer *seq, const struct packet *packet);
/* Takes a packet whose position is beyond doubt. */
void admit_at(struct sequencer *seq, struct substream *substream, const struct packet *packet,
              int64_t position);
/* Reports as missing what the lane awaits before `floor`. */
void admit_declare_lost(struct sequencer *seq, struct substream *substream, int64_t floor);
/* The position before which the lane awaits nothing any more. */
int64_t admit_floor(const struct sequencer *seq, const struct substream *substream);
/* Whether the packet's timestamp is too far from the counted time. */
bool admit_has_drifted(const struct sequencer *seq, const struct substream *substream,
                       const struct packet *packet, int64_t position);

/* probation.c. `lane` is NULL for a lane that the segment does not track. */
void probation_hold(struct sequencer *seq, struct substream *substream, const struct packet *packet,
                    enum drop_cause cause, bool is_early);
/* After a head has moved on from `old_head`: some doubts now fit, and some are too old. */
void probation_review(struct sequencer *seq, struct substream *substream, int64_t old_head);
/* No more packets will come. Returns whether that settled a jump, leaving packets to replay. */
bool probation_finish(struct sequencer *seq);
/* At a cut: doubts that may be the next segment's first packets go to `replay`; the rest drop. */
void probation_requeue(struct sequencer *seq);

/* collision.c. The first two may fail the sequencer. A packet of another flow than the lane's last
 * makes sense with its own flow's packets, and none with the lane's. */
void collision_report_conflict(struct sequencer *seq, struct substream *substream,
                               const struct packet *packet);
/* Each packet, while a flow is ousted. */
void collision_check_displaced(struct sequencer *seq, const struct substream *substream,
                               const struct packet *packet);
/* This packet is about to begin a new segment. */
void collision_report_restart(struct sequencer *seq, const struct substream *substream,
                              const struct packet *packet);
