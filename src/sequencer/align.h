/* align.h: measures where a substream begins against another. */
#pragma once

#include "sequencer/candidate.h"

/* Returns the bits from the reference's lowest packet to the other candidate's. */
double align_measure_start(const struct candidate *reference, const struct candidate *other);
/* Returns the same as the order of their packets suggests it. */
double align_observe_start(const struct candidate *reference, const struct candidate *other);
