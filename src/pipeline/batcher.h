/* batcher.h: holds the outputs that are attached to the sample ring, and issues their batches.
 * Dispatcher thread only.
 *
 * On a file everything waits for everything else. In a live run no output holds up another: a full
 * queue drops its rows, and an analysis that the engine cannot keep up with skips ahead. */
#pragma once

#include "analysis/analysis.h"
#include "pipeline/overload.h"
#include "pipeline/uploads.h"

/* The state of the run that a batch's rows are labelled with. */
struct progress {
    struct counters counters;
    double measured_rate_hz;
    int64_t arrival_ns;    /* of the oldest packet that may complete a frame not yet issued; or 0 */
    int64_t busy_since_ns; /* since when packets have been waiting without a break; or 0 */
};

struct batcher {
    struct uploads *uploads;
    const struct transforms *transforms;
    struct overload overload;
    unsigned n_outputs;
    struct analysis_output *outputs[MAX_OUTPUTS];
};

enum batch_result {
    BATCH_NONE, /* no analysis has a batch to do, or the run has failed */
    BATCH_DONE,
    BATCH_EMPTY, /* done, and it began in a gap of all its signals */
};

void batcher_attach(struct batcher *batcher, struct analysis_output *output,
                    const struct analysis_output *earlier, const struct progress *progress);
/* Finishes the output's last row and its file, and lets go of it. The last output takes its place.
 */
void batcher_detach(struct batcher *batcher, unsigned index, const struct progress *progress);
/* Issues a batch of the analysis that is furthest behind; see analysis_find. */
enum batch_result batcher_issue(struct batcher *batcher, bool only_full,
                                const struct progress *progress);
/* Makes what rows a tuned output can from the input so far. It must then be detached. */
void batcher_flush_tuner(struct batcher *batcher, struct analysis_output *output,
                         const struct progress *progress);
/* Finishes every output's last row and its file. */
void batcher_end_segment(struct batcher *batcher, const struct progress *progress);

/* Keeps what has been counted so far out of the files of the outputs that are still waiting. */
void batcher_note_counters(const struct batcher *batcher, const struct progress *progress);

/* Returns the output with this role, or NULL. */
struct analysis_output *batcher_find(const struct batcher *batcher, enum output_role role);
/* Returns the least such sample of the outputs that take frames, or the watermark if that is less.
 */
int64_t batcher_oldest(const struct batcher *batcher,
                       int64_t (*sample_of)(const struct analysis_output *output));
