/* analysis.h: an analysis is a reader of the sample ring: a transform, and the outputs that take
 * the same frames from it. Outputs with equal settings fall into one wherever their cursors meet,
 * and leave it when their gates close.
 *
 * A tuned output joins in with its tuner. Its own frames are an analysis of that tuner's ring. */
#pragma once

#include "analysis/output.h"
#include "analysis/sample_ring.h"

struct analysis {
    const struct transform *transform;
    const struct tuner *source; /* whose ring it reads in place of the sample ring, or NULL */
    int64_t next;               /* the cursor */
    struct grid grid;           /* from there */
    int64_t ready;              /* frames from there on that lie below the watermark */
    uint32_t n_frames;          /* of those, how many the next batch can take */
    unsigned n_outputs;
    struct analysis_output *outputs[MAX_OUTPUTS];
    unsigned n_tuned;
    struct analysis_output *tuned[MAX_OUTPUTS]; /* whose tuners take the frames */
};

/* Finds the analysis that is furthest behind among those with a batch to do, which with `only_full`
 * must be as long as it can be. Returns false if there is none. */
bool analysis_find(struct analysis *analysis, struct analysis_output *const *outputs,
                   unsigned count, const struct sample_ring *ring, bool only_full);
/* Returns how many frames from the cursor on have no sample of any signal. */
int64_t analysis_empty_frames(const struct analysis *analysis, const struct sample_ring *ring);
/* Moves past `n_frames` of those without the engine, as far as that changes no row and is more than
 * a batch. Returns whether it did. */
bool analysis_pass_over(const struct analysis *analysis, int64_t n_frames);
/* Leaves out the frames that are ready, and counts their rows as dropped. */
void analysis_skip(const struct analysis *analysis);
/* Whether the next batch must wait until no job is in flight. */
bool analysis_must_wait(const struct analysis *analysis);
/* Whether the next batch reads a part of the sample ring that later uploads may write. */
bool analysis_reads_beyond(const struct analysis *analysis, const struct sample_ring *ring);
/* Sets the batch's transform, frames and gaps, and has the tuners take it. `capacity` is that of
 * the gaps, which grow to fit. */
void analysis_fill_batch(const struct analysis *analysis, const struct sample_ring *ring,
                         struct batch *batch, size_t *capacity);
/* Returns a rough measure of a transform's work for each sample. */
double analysis_cost(const struct transform *transform);
