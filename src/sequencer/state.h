/* state.h: the sequencer's private state, shared by these files:
 *
 *   probe.c          holds the first datagrams until their protocol is known
 *   sequencer.c      routes packets, and begins and ends segments
 *   acquire_queue.c  holds a segment's first packets until there are enough to begin it
 *   describe.c       applies what context packets and headers say about the samples
 *   admit.c          places the packets that fit the running segment
 *   probation.c      holds the packets that do not fit, until later packets explain them
 *   collision.c      detects two senders in a capture that use the same substream id
 *
 * Each segment starts with acquisition: its first packets collect in `acquire_queue` until they
 * show which substreams it has. Meanwhile the previous segment keeps running, to take stragglers:
 * reordered packets that belong before the discontinuity. When acquisition ends, the queued packets
 * move to `replay`, and are routed again before any new packet.
 *
 * A substream's head is its packet with the highest position so far. Its window is how far a packet
 * may lie from the head and still count as reordered (seq_state_window_bits). */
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
    struct substream_table table;
    struct counters counters; /* its sample and byte counts cover ended segments only */
    struct held_queue unparsed, acquire_queue, probation, replay;
    bool is_done, has_failed;
    struct error error;
    int64_t last_arrival_ns;  /* of the latest packet that was placed or queued */
    long double seconds_left; /* of --duration, or infinity */

    unsigned votes[MAX_CANDIDATES]; /* datagrams that each candidate protocol recognised */
    uint32_t unparsed_loss;         /* lost packets, to be reported with the next data packet */
    size_t last_packet_bytes;       /* as in struct parser */

    bool has_packing; /* some substream's payloads must be repacked */
    uint8_t repacked[MAX_DATAGRAM];

    bool is_acquiring;
    const char *reason;   /* why the segment being acquired begins */
    bool follows_silence; /* if so, a lone packet is a stray, not a very short segment */
    /* Set if a new substream, with this id, caused the acquisition. */
    bool has_new_substream;
    uint32_t new_substream;
    /* A substream whose missing context delays the first segment, or NULL. */
    const struct substream_entry *undescribed;
    int64_t undescribed_since_ns;
    int64_t discontinuity; /* during acquisition, where the running segment is to end */

    /* Whether a segment is running, whether one has ever begun, and whether the running one has
     * admitted a packet. */
    bool is_running, has_run, has_placed;
    struct segment segment;
    struct substream substreams[MAX_SUBSTREAMS];
    unsigned last_substream; /* index of the last one found, where the next search starts */
    int64_t lead;            /* position of the furthest head */
    int64_t end;             /* position at which the furthest packet ends */
    int64_t limit;           /* position at which --duration is reached */
    /* How far a substream may lag behind `lead`, and input.max_gap in bits. */
    int64_t lag_bits, max_gap_bits;
    uint64_t tick; /* counts the packets that advanced a head; probation's clock */

    /* The flow whose segment recently ended because `by_flow` seemed to restart the substream. All
     * zero if there is none. */
    struct displaced {
        uint32_t substream, flow, by_flow;
        unsigned returns; /* packets that `flow` has sent since */
    } displaced;
};

/* probe.c
 *
 * Holds a datagram while the protocol is unknown. Otherwise parses it and pushes its packets. */
void probe_add(struct sequencer *seq, const struct packet *unparsed);
/* Chooses the protocol from the held datagrams, of which there must be at least one. */
void probe_finish(struct sequencer *seq);
/* Sets the protocol, then parses and pushes the held datagrams. */
void probe_select(struct sequencer *seq, const struct protocol_ops *protocol);

/* sequencer.c
 *
 * Handles a parsed packet that is already counted as received, then empties `replay`. */
void sequencer_push_parsed(struct sequencer *seq, const struct packet *packet);
/* Starts acquiring a new segment. Packets before `position` still go to the running one. */
void sequencer_split(struct sequencer *seq, int64_t position, const char *reason);
/* Stops the sequencer. The caller has set `error`. */
void sequencer_fail(struct sequencer *seq);
/* Begins the segment that acquire_resolve has written to `segment` and `substreams`. */
void sequencer_begin_segment(struct sequencer *seq, int64_t lag_bits);
/* Ends the running segment, if any, and reports the bits that it still lacks as missing. */
void sequencer_end_segment(struct sequencer *seq);

/* acquire_queue.c
 *
 * Queues a data packet that no running segment takes, and resolves the queue once it has enough. */
void acquire_queue_add(struct sequencer *seq, const struct packet *packet);
/* Ends the running segment. Then begins a new one from the queued packets, or drops the oldest of
 * them if they form none. The rest go to `replay`. `is_final` means that no more packets will come
 * to confirm them. */
void acquire_queue_resolve(struct sequencer *seq, bool is_final);
/* Returns whether the first segment must keep waiting, because a substream has queued 8 packets and
 * still lacks context. The wait is limited in time (live) or in memory (files). */
bool acquire_queue_needs_context(struct sequencer *seq, int64_t now_ns);

/* describe.c
 *
 * Applies a context or metadata packet. A change of description starts a new segment. */
void describe_context(struct sequencer *seq, const struct packet *packet);
/* Applies the format code of a data packet. Call it once for each packet, in order of arrival. */
void describe_format_code(struct sequencer *seq, const struct packet *packet);
/* Repacks a data packet's payload into `out` if its substream has unused bits between samples. */
void describe_repack(struct sequencer *seq, struct packet *packet, uint8_t *out);

/* admit.c
 *
 * Returns the running segment's substream with this id, or NULL. */
struct substream *admit_find_substream(struct sequencer *seq, uint32_t id);
/* Places, holds or drops a data packet. If the packet belongs to the next segment, starts
 * acquisition instead and returns false. */
bool admit_packet(struct sequencer *seq, const struct packet *packet);
/* During acquisition, admits the packet and returns true if it belongs to the ending segment. */
bool admit_straggler(struct sequencer *seq, const struct packet *packet);
/* Places a packet whose position is certain, or drops it as late, duplicate or invalid. */
void admit_at(struct sequencer *seq, struct substream *substream, const struct packet *packet,
              int64_t position);
/* Reports as missing every bit before `floor` that the substream still awaits. */
void admit_declare_lost(struct sequencer *seq, struct substream *substream, int64_t floor);
/* Returns the position before which the substream no longer waits for packets. */
int64_t admit_floor(const struct sequencer *seq, const struct substream *substream);
/* Whether the packet's timestamp is more than input.max_clock_error from the counted time. */
bool admit_has_drifted(const struct sequencer *seq, const struct substream *substream,
                       const struct packet *packet, int64_t position);

/* probation.c
 *
 * Holds a packet that does not fit, and acts if enough held packets now agree with it. `substream`
 * is NULL if the segment does not track the packet's substream. `cause` and `is_early` are as in
 * struct probation. */
void probation_hold(struct sequencer *seq, struct substream *substream, const struct packet *packet,
                    enum drop_cause cause, bool is_early);
/* Call after the head has advanced from `old_head`. Moves the held packets that now fit to
 * `replay`, and drops those that have timed out. */
void probation_review(struct sequencer *seq, struct substream *substream, int64_t old_head);
/* Call when no more packets will come. Returns true if held packets confirmed a jump: the caller
 * then empties `replay` and calls again. Otherwise drops them all. */
bool probation_finish(struct sequencer *seq);
/* At a discontinuity, moves the held packets that may begin the next segment to `replay`, and drops
 * the rest. */
void probation_requeue(struct sequencer *seq);

/* collision.c
 *
 * Records a packet from another flow than the last placed packet's, which contradicts the
 * substream. Fails the sequencer if that keeps happening. */
void collision_report_conflict(struct sequencer *seq, struct substream *substream,
                               const struct packet *packet);
/* Call for each packet while `displaced` is set. Fails the sequencer if the displaced flow keeps
 * sending. */
void collision_check_displaced(struct sequencer *seq, const struct substream *substream,
                               const struct packet *packet);
/* Call when this packet is about to begin a new segment. Sets `displaced` if it comes from a new
 * flow. */
void collision_report_restart(struct sequencer *seq, const struct substream *substream,
                              const struct packet *packet);
