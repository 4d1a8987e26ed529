/* channel_plan.h: the part of a plan that finds each channel in the sample ring. */
#pragma once

#include "base/segment.h"
#include "engine/engine.h"

/* Fails if the output cannot split the segment's channels as it is set to. */
int channel_plan_check(const struct config *config, const struct output_config *output,
                       const struct segment *segment, struct error *err);
/* Returns `n_channels` sources for each of the signals in `taken`, which the caller frees. They
 * ascend in frequency, from the `first` such channel of `segment` on. */
struct engine_signal *channel_plan_sources(const struct segment *segment,
                                           const struct segment *taken, uint32_t first,
                                           uint32_t n_channels);
/* Gives a guessed segment the channels that the config describes, and all their groups. */
void channel_plan_guess(struct segment *segment, const struct input_config *input);
