/* start_time.h: chooses a segment's start time. docs/loss-and-time.md lists the time sources. */
#pragma once

#include "sequencer/estimate.h"

struct start_time_inputs {
    bool is_first_segment, is_live, has_arrival_times;
    const struct estimate *earliest; /* the substream that begins the segment */
    int64_t skipped_bits;            /* from its lowest packet to the segment's first sample */
    int64_t arrival_ns;              /* of the segment's first packet */
};

/* Sets the start time, the time source and the first count of a segment whose rate is set. */
void start_time_choose(struct segment *segment, const struct input_config *input,
                       const struct start_time_inputs *inputs);
