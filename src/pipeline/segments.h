/* segments.h: takes the outputs through their segments. It fits them to each, begins and ends their
 * rows, and attaches and detaches them between jobs. The sequencer begins a segment of the sample
 * ring; a reload leaves the samples there, and begins one only for the configured outputs, unless
 * it retunes.
 *
 * Dispatcher thread only, or the main thread before the dispatcher starts. A failure is recorded in
 * `jobs`, after which no more work is issued. */
#pragma once

#include "pipeline/batcher.h"
#include "pipeline/boundaries.h"
#include "pipeline/recorder.h"

/* Outputs to attach: one that was started, or all of a config, in place of the last config's. */
struct change {
    const struct config *config;
    unsigned n_outputs;
    struct analysis_output *outputs[MAX_OUTPUTS];
    struct analysis_output *earlier[MAX_OUTPUTS]; /* whose writer each takes over, or NULL */
};

struct segments_setup {
    struct jobs *jobs;
    struct capture *capture;
    struct transforms *transforms;
    struct snapshots *snapshots;
    const struct wakeup *main_wakeup; /* signalled when an output is detached */
    /* The scheduler's, which it fills in. */
    struct sample_ring *ring;
    struct uploads *uploads;
    const struct boundaries *boundaries;
};

struct segments {
    struct segments_setup setup;
    const struct config *config;
    struct batcher batcher;
    struct recorder recorder;
    atomic_bool is_planning; /* for the watchdog */

    bool is_running;
    bool is_cut; /* a stop has ended the rows in the middle of a long gap */
    /* The segments so far. The last began for `reason`, at sample `base` of the ring. */
    uint32_t count;
    const char *reason;
    int64_t base;
};

void segments_open(struct segments *segments, const struct segments_setup *setup);
/* Accepts a zeroed struct. */
void segments_close(struct segments *segments);
/* Fails unless the config's outputs fit in memory, along with `other_bytes` more on the host. */
int segments_check(struct segments *segments, size_t other_bytes, struct error *err);
/* Returns the segment that new outputs must be fitted to. It shares the ring's signals. */
struct segment segments_current(const struct segments *segments);
/* Attaches the outputs, which is quick if they are already fitted. All complete frames must have
 * been issued. `tuned` is the current segment as the change's config tunes it. `spare` is as in
 * struct fitting, and the caller frees it. On failure nothing has changed. */
int segments_apply(struct segments *segments, const struct progress *progress,
                   const struct change *change, const struct segment *tuned,
                   struct sample_buffer *spare, struct error *err);

void segments_begin(struct segments *segments, const struct progress *progress,
                    const struct segment *segment);
/* Issues the batches that are due, as in analysis_find, and detaches the outputs that have had
 * their last. */
void segments_issue_frames(struct segments *segments, const struct progress *progress,
                           bool only_full);
/* Opens and closes the gates that follow the slice's boundaries, or the live view's clients. */
void segments_update_gates(struct segments *segments);
void segments_end(struct segments *segments, const struct progress *progress);
/* Whether a configured output has given up, or the rows were cut. */
bool segments_must_end(const struct segments *segments);
