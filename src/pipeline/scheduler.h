/* scheduler.h: acts on the sequencer's events. It begins and ends segments, has payloads uploaded
 * and frames issued, and attaches and detaches outputs between jobs.
 *
 * Dispatcher thread only, or the main thread before the dispatcher starts. A failure is recorded in
 * `jobs`, after which no more work is issued. */
#pragma once

#include "analysis/levels.h"
#include "output/view.h"
#include "pipeline/batcher.h"
#include "pipeline/boundaries.h"
#include "pipeline/rate_meter.h"
#include "pipeline/recorder.h"
#include "sequencer/sequencer.h"

/* Outputs to attach: one that was started, or all of a config, in place of the last config's. */
struct change {
    const struct config *config;
    unsigned n_outputs;
    struct analysis_output *outputs[MAX_OUTPUTS];
};

struct scheduler_setup {
    struct jobs *jobs;
    struct capture *capture;
    struct transforms *transforms;
    struct snapshots *snapshots;
    const struct view *view;
    const struct wakeup *main_wakeup; /* signalled when an output is detached */
};

struct scheduler {
    struct scheduler_setup setup;
    const struct config *config;
    struct sequencer *sequencer;
    struct sample_ring ring;
    struct uploads uploads;
    struct batcher batcher;
    struct recorder recorder;
    struct boundaries boundaries;
    struct levels levels;
    struct rate_meter rate_meter;
    int64_t arrival_ns, busy_since_ns; /* as in struct progress */
    atomic_bool is_planning;           /* for the watchdog */

    bool is_running;
    bool is_cut; /* a stop has ended the rows in the middle of a long gap */
    /* The segments of rows so far. The last began for `reason`, at sample `base` of the ring: a
     * reload begins one, and leaves the ring alone. */
    uint32_t segments;
    const char *reason;
    int64_t base;
};

/* Also creates the sequencer and guesses the first segment. */
void scheduler_open(struct scheduler *scheduler, const struct scheduler_setup *setup);
/* Accepts a zeroed struct. */
void scheduler_close(struct scheduler *scheduler);
/* Fails unless the config's outputs fit in memory, along with `other_bytes` more on the host. */
int scheduler_check(struct scheduler *scheduler, size_t other_bytes, struct error *err);
/* Returns the segment that new outputs must be fitted to. It shares the ring's signals. */
struct segment scheduler_segment(const struct scheduler *scheduler);
/* Attaches the outputs, which is quick if they are already fitted. `spare` is as in struct fitting,
 * and the caller frees it. On failure nothing has changed. */
int scheduler_apply(struct scheduler *scheduler, const struct change *change,
                    struct sample_buffer *spare, struct error *err);

/* Tells the scheduler that the next packets lie in `block` of `source`, and that the first arrived
 * at `arrival_ns`. */
void scheduler_select(struct scheduler *scheduler, unsigned source, const uint8_t *block,
                      int64_t arrival_ns);
/* Like sequencer_push and sequencer_advance_time, and then acts on the results. */
void scheduler_push(struct scheduler *scheduler, const struct packet *packet);
void scheduler_advance_time(struct scheduler *scheduler, int64_t published_until_ns);
/* Issues the frames below the watermark. If `more` input is waiting, it issues only full
 * batches. */
void scheduler_flush(struct scheduler *scheduler, bool more);
/* Whether the rest of the input can be skipped: the slice is done, or the run has failed. */
bool scheduler_is_done(const struct scheduler *scheduler);
/* Issues the last rows. */
void scheduler_finish(struct scheduler *scheduler);
/* Returns the counters of the run, or of its slice, including the sources' losses. */
struct counters scheduler_counters(const struct scheduler *scheduler);
