/* admission.h: judges whether a packet fits the running segment. It has the placer take one that
 * does, and says what is to be done with any other. */
#pragma once

#include "sequencer/placer.h"

struct verdict {
    enum {
        VERDICT_TAKEN,    /* placed or dropped */
        VERDICT_ADVANCED, /* the same, and it is the new head */
        VERDICT_HOLD,     /* it needs later packets to explain it */
        VERDICT_SPLIT,    /* it belongs to the next segment */
    } action;
    enum drop_cause cause; /* for VERDICT_HOLD: as in struct on_probation */
    bool is_early;
    bool is_conflict; /* its count was used for other samples */
    int64_t wrap_bits;
    const char *reason; /* for VERDICT_SPLIT: as in struct split */
    int64_t position;
    bool is_broken;
};

/* Takes a data packet of a tracked substream if it fits. */
struct verdict admission_take(struct placer *placer, struct substream *substream,
                              const struct packet *packet);
/* Takes the packet and returns true if it belongs to the segment that is ending. */
bool admission_take_straggler(struct placer *placer, const struct packet *packet);
/* Whether the packet's timestamp is more than input.max_clock_error from the counted time. */
bool admission_has_drifted(const struct placer *placer, const struct substream *substream,
                           const struct packet *packet, int64_t position);
/* Returns the seconds by which a packet of an untracked substream is ahead of the segment, or 0 if
 * it is near enough to join. */
double admission_out_of_step_s(const struct placer *placer, const struct packet *packet);
/* Whether such a packet keeps to the blocks of the segment's channels, if it has any. */
bool admission_fits_blocks(const struct placer *placer, const struct packet *packet,
                           uint32_t heap_bytes);
