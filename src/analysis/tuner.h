/* tuner.h: the first stage of a tuned output. It takes frames from the sample ring, and puts tuned
 * samples into a ring of its own, from which the output takes its frames. It keeps no more than the
 * output's gate will need, and passes over what that will not.
 *
 * Frame n begins at tuned sample n x TUNER_HOP, so its results do not depend on any timing. A
 * tuner's first and last frames may so reach beyond what the ring holds, which counts as missing.
 */
#pragma once

#include "analysis/sample_ring.h"
#include "analysis/transform.h"
#include "analysis/tuning_plan.h"

struct tuner {
    struct transform *transform;
    struct tuner_shape shape;
    void *handle; /* the engine's */
    struct mixer *mixers;

    /* For the running segment. Dispatcher thread only. */
    int64_t next; /* frame */
    /* Tuned samples that no frame has made, because their input was missing in every signal. */
    struct ranges gaps;
    bool has_jumped;   /* so its next batch may overwrite what jobs in flight still read */
    bool is_continued; /* from an output of the last config */
    bool is_ending;    /* its output is, so it waits for no more input */
};

/* Any thread, for this group, as in resources.h. The first lets go of what does not suit the plan.
 */
void tuner_replan(struct tuner *tuner, const struct tuning_plan *plan,
                  struct transforms *transforms);
/* Adds what tuner_allocate would take. */
int tuner_measure(const struct tuner *tuner, const struct tuning_plan *plan, struct engine *engine,
                  struct footprint *footprint, struct error *err);
int tuner_allocate(struct tuner *tuner, const struct tuning_plan *plan, const struct config *config,
                   const struct output_config *output, struct transforms *transforms,
                   struct error *err);
void tuner_free(struct tuner *tuner, struct transforms *transforms);

bool tuner_makes_same(const struct tuner *tuner, const struct tuner *other);
/* Trades places with an earlier one that makes the same samples, so that a reload loses none. */
void tuner_continue(struct tuner *tuner, struct tuner *earlier);
/* Returns whether that has happened since the last call. */
bool tuner_take_continued(struct tuner *tuner);
/* Starts anew with the input from sample `oldest` on. Returns the first tuned sample it can make.
 */
int64_t tuner_begin(struct tuner *tuner, const struct tuning_plan *plan, int64_t oldest);
void tuner_set_ending(struct tuner *tuner);
/* Returns the next frame to take, if no tuned sample before `cursor` is needed. */
int64_t tuner_next_frame(const struct tuner *tuner, int64_t cursor);
/* Takes `n_frames` from there. With `are_empty` they become a gap, and the engine is not told. */
void tuner_take(struct tuner *tuner, int64_t cursor, int64_t n_frames, bool are_empty);
/* Returns the end of the tuned samples that the input so far gives. */
int64_t tuner_limit(const struct tuning_plan *plan, const struct sample_ring *ring);
/* Returns the tuned sample before which all are made or in a gap. */
int64_t tuner_watermark(const struct tuner *tuner, const struct tuning_plan *plan,
                        const struct sample_ring *ring);

/* Returns how many frames it takes to make the tuned samples before `end`. */
static inline int64_t tuner_frames_until(int64_t end)
{
    return (MAX(end - TUNER_REACH, 0) + TUNER_HOP - 1) / TUNER_HOP;
}

/* Returns the first tuned sample that a frame makes. */
static inline int64_t tuner_first_sample(int64_t frame)
{
    return frame * TUNER_HOP + TUNER_REACH;
}
