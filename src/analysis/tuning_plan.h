/* tuning_plan.h: the part of a plan that leads from the input's samples to an output's. An output
 * that is not tuned has a decimation of 1 and an origin of 0, and needs only `input` besides. */
#pragma once

#include "base/segment.h"
#include "config/tune.h"
#include "engine/engine.h"

struct tuning_plan {
    struct segment input; /* with only the signals that the output takes */
    uint32_t decimation;
    int64_t origin;       /* the input's sample at tuned sample 0 */
    __int128 first_count; /* from the oscillators' zero phase to there */
    struct fft_config fft;
    struct transform_shape transform; /* the FFT that all frequencies share */
    struct tuner_shape shape;
    int64_t held_samples; /* tuned ones, at most, that are made and whose rows are not */
    struct error outside; /* that a signal lacks one of the frequencies, or empty */
    bool is_outside_all;  /* every signal lacks that one */
};

static inline bool tuning_is_on(const struct tuning_plan *plan)
{
    return plan->decimation > 1;
}

/* Sets the plan's decimation and what follows from it, but for the shapes. Returns the segment of
 * the tuned signals, whose `signals` the caller frees. */
struct segment tuning_plan_make(struct tuning_plan *plan, const struct config *config,
                                const struct output_config *output, uint32_t decimation);
struct sampled_band tuning_band(const struct segment *input, unsigned signal);

/* Returns the first of the output's samples that is not before this one of the input. */
int64_t tuning_sample(const struct tuning_plan *plan, int64_t input_sample);
/* The reverse. It saturates far beyond any sample. */
int64_t tuning_input_sample(const struct tuning_plan *plan, int64_t sample);
