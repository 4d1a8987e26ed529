/* lookout.h: detection as an output. Its writer thread runs the detector over the rows, appends the
 * events to their file, and asks for snapshots. */
#pragma once

#include "output/output.h"
#include "snapshot/snapshots.h"

struct lookout {
    struct event_log *events;
    struct snapshots *snapshots;
};

/* Its `lasting` is a lookout. */
extern const struct output_ops output_detect;
