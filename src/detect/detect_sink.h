/* detect_sink.h: detection, implemented as an output. The output's writer thread runs the detector
 * over the rows, appends the events to the event file, and requests snapshots. */
#pragma once

#include "output/output.h"
#include "snapshot/snapshots.h"

struct detect_sink {
    struct event_log *events;
    struct snapshots *snapshots;
    bool is_live;
};

/* This output's `priv` must point to a struct detect_sink. */
extern const struct output_ops output_detect;
