/* align.h: measures where a substream begins against another. */
#pragma once

#include "sequencer/candidate.h"

/* Returns the bits from the reference's lowest packet to the other candidate's. */
double align_measure_start(const struct candidate *reference, const struct candidate *other);
