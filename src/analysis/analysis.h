/* analysis.h: an analysis is a reader of the sample ring: a transform, and the outputs that take
 * the same frames from it. Outputs with equal settings fall into one wherever their cursors meet,
 * and leave it when their gates close. */
#pragma once

#include "analysis/output.h"
#include "analysis/sample_ring.h"

struct analysis {
    const struct transform *transform;
    int64_t next;      /* the cursor */
    struct grid grid;  /* from there */
    int64_t ready;     /* frames from there on that lie below the watermark */
    uint32_t n_frames; /* of those, how many the next batch can take */
    unsigned n_outputs;
    struct analysis_output *outputs[MAX_OUTPUTS];
};

/* Finds the analysis that is furthest behind among those with a batch to do, which with `only_full`
 * must be as long as it can be. Returns false if there is none. */
bool analysis_find(struct analysis *analysis, struct analysis_output *const *outputs,
                   unsigned count, int64_t watermark, bool only_full);
/* Returns how many frames from the cursor on have no sample of any signal. */
int64_t analysis_empty_frames(const struct analysis *analysis, const struct sample_ring *ring);
/* Sets the batch's transform, frames and gaps. `capacity` is that of the gaps, which grow to fit.
 */
void analysis_fill_batch(const struct analysis *analysis, const struct sample_ring *ring,
                         struct batch *batch, size_t *capacity);
/* Returns a rough measure of a transform's work for each sample. */
double analysis_cost(const struct transform *transform);
