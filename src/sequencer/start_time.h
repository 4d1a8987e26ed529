/* start_time.h: where a segment's start time comes from. */
#pragma once

#include "sequencer/estimate.h"

struct time_evidence {
    bool is_first_segment, is_live, has_arrivals;
    const struct estimate *earliest; /* the lane that begins the segment */
    int64_t skipped_bits;            /* from its lowest packet to the segment's first sample */
    int64_t arrival_ns;              /* of the segment's first packet */
};

/* Sets the start, its source and the first count in a segment whose rate is known. */
void start_time_choose(struct segment *segment, const struct input_config *input,
                       const struct time_evidence *evidence);
