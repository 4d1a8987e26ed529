/* placer.h: the running segment. The placer puts packets at their positions, declares gaps and
 * moves the watermark.
 *
 * A substream's head is its packet with the highest position so far. Its window is how far a packet
 * may lie from the head and still count as reordered (seq_state_window_bits). */
#pragma once

#include "base/counters.h"
#include "sequencer/events.h"
#include "sequencer/record_pauses.h"
#include "sequencer/substream.h"
#include "sequencer/timebase.h"

/* Any distance from seq_state_locate can be added to this without overflow. Reaching it takes over
 * a year at 100 Gbit/s. */
#define MAX_POSITION (INT64_C(1) << 62)

/* A request to end the running segment and acquire another. */
struct split {
    const char *reason; /* NULL if there is no such request */
    int64_t position;   /* stragglers before it still go to the running segment */
    /* The substream whose sequence broke, or NULL. It has no stragglers. */
    struct substream *broken;
    /* Set if the cause is a substream, with this id, that the segment does not track. */
    bool has_new_substream;
    uint32_t new_substream;
};

/* How far a substream may lag behind the furthest head, in bits. */
struct lag_limits {
    int64_t sending; /* while it keeps within this */
    int64_t idle;    /* once it has not, or if it is not tracked */
    int64_t joining; /* for it to be worth a new segment */
};

/* Where the segment ended a while ago. */
struct past_end {
    int64_t position;
    int64_t next_position, since_ns; /* takes its place once the while has passed again */
};

struct placer {
    const struct input_config *input;
    struct counters *counters; /* its sample and byte counts cover ended segments only */
    struct events *events;
    struct timebase *timebase;
    long double seconds_left; /* of --duration, or infinity */
    bool has_reached_duration;
    int64_t last_arrival_ns; /* of the latest packet that was placed */
    int64_t samples_before;  /* the lengths of the segments that have ended */

    bool is_running, has_placed;
    struct segment segment;
    struct signal_info signals[MAX_SIGNALS];
    struct substream substreams[MAX_SUBSTREAMS];
    uint16_t hints[SUBSTREAM_HASHES]; /* by substream_hash: the index at which a search starts */
    int64_t lead;                     /* position of the furthest head */
    int64_t lead_arrival_ns;
    struct record_pauses record_pauses;
    int64_t end;       /* position at which the furthest packet ends */
    int64_t limit;     /* position at which --duration is reached */
    int64_t watermark; /* the last one reported */
    struct lag_limits lag;
    int64_t max_gap_bits;
    struct past_end overtaken, lagging; /* see placer_age */
    uint64_t tick;                      /* counts the packets that advanced a head */
};

/* Begins the segment that acquisition has written to `segment` and `substreams`. */
void placer_begin(struct placer *placer, struct lag_limits lag, const char *reason);
/* From now on, only admission_take_straggler may be given packets. */
void placer_prepare_end(struct placer *placer, const struct split *split);
/* Keeps the packets of this substream from `position` on out of the segment that is ending. */
void placer_cut_off(struct substream *substream, int64_t position);
/* Ends the running segment, and reports the bits that it still lacks as gaps. */
void placer_end(struct placer *placer);
/* Keeps the samples that are placed but not yet processed from being processed. */
void placer_discard(struct placer *placer);
void placer_close(struct placer *placer);

/* Returns the running segment's substream with this id if it is tracked, or else NULL. */
struct substream *placer_find_tracked(struct placer *placer, uint32_t id);

/* Takes the packet and returns true if it is just the one that was expected, as nearly all are.
 * That does what admission_take would, in a fraction of the time. */
bool placer_take_expected(struct placer *placer, struct substream *substream,
                          const struct packet *packet);
/* Places a packet whose position is certain, or drops it as late, duplicate or invalid. */
void placer_take_at(struct placer *placer, struct substream *substream, const struct packet *packet,
                    int64_t position);

/* Reports the substream's gaps that are no longer waited for. */
void placer_give_up(struct placer *placer, struct substream *substream);
/* Reports the gaps that are no longer waited for, and then the watermark. */
void placer_report_watermark(struct placer *placer);
/* Stops waiting for the packets that are more than a moment behind the furthest. */
void placer_catch_up(struct placer *placer);
/* Between triggered records no packets come to move the window, so time must. A packet that was
 * overtaken is awaited for `patience_ns`, and a signal that lags for input.max_gap. */
void placer_age(struct placer *placer, int64_t now_ns, int64_t patience_ns);
void placer_pass_marker(struct placer *placer, enum slice_marker marker);

/* Whether the substream is tracked, and lags by no more than it may. */
bool placer_is_sending(const struct placer *placer, const struct substream *substream);
/* Adds the running segment's samples and bytes to `counters`. */
void placer_add_counts(const struct placer *placer, struct counters *counters);

static inline unsigned placer_index(const struct placer *placer, const struct substream *substream)
{
    return (unsigned)(substream - placer->substreams);
}
