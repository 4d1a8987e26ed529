/* timebase.h: chooses each segment's start time. It remembers the last segment, to tell whether the
 * sender's clock has run on since. docs/loss-and-time.md lists the time sources. */
#pragma once

#include "sequencer/estimate.h"
#include "sequencer/fine_time.h"
#include "sequencer/record_clock.h"

/* How a segment ended. */
struct segment_end {
    struct seq_state seq_state; /* of a substream that was sending to the end */
    int64_t position, arrival_ns;
    int64_t slack_bits; /* by how much the next segment may overlap it on the same clock */
    bool is_broken;     /* the sequence broke, or the input fell silent */
};

struct timebase {
    const struct sequencer_setup *setup;
    int64_t utc_offset_ns; /* what makes UTC of an arrival time */
    struct record_clock record_clock;

    /* The last segment, if `has_run`. */
    bool has_run;
    struct segment_end end;
    long double ns_per_bit;
    struct fine_time start;
    struct fine_time stamped; /* its start by its timestamps, if `is_stamped` */
    bool is_stamped;
    bool is_corrected; /* by input.start_time */
    bool is_from_epoch;
    int64_t leap_ns; /* taken off its timestamps */

    /* The end of the last segment that input.epoch dated: its time, and its arrival. */
    bool has_used_epoch;
    int64_t epoch_time_ns, epoch_arrival_ns;
};

struct segment_start {
    const struct estimate *earliest; /* the substream that begins the segment */
    int64_t skipped_bits;            /* from its lowest packet to the segment's first sample */
    int64_t arrival_ns;              /* of the segment's first packet */
    bool follows_silence;
};

/* Sets the start time, the time source and the first count of a segment whose rate is set. */
void timebase_begin(struct timebase *timebase, struct segment *segment,
                    const struct segment_start *start);
void timebase_end(struct timebase *timebase, const struct segment_end *end);

/* Returns the time of a triggered sender's packet; see record_clock_date. */
static inline int64_t timebase_date(struct timebase *timebase, const struct packet *packet,
                                    bool is_furthest)
{
    return record_clock_date(&timebase->record_clock, packet, is_furthest, timebase->utc_offset_ns);
}
