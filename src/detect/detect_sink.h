/* detect_sink.h: detection as an output. Its writer thread runs the detector over the rows, appends
 * the events to their file, and asks for snapshots. */
#pragma once

#include "output/output.h"
#include "snapshot/snapshots.h"

struct detect_sink {
    struct event_log *events;
    struct snapshots *snapshots;
};

/* Its `lasting` is a lookout. */
extern const struct output_ops output_detect;
