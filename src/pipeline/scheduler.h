/* scheduler.h: turns the sequencer's output into jobs for the engine. It uploads each placed
 * payload to the sample ring, and issues the frames below the watermark in batches. The watermark
 * is the position before which every bit is either placed or declared missing.
 *
 * Dispatcher thread only, or the main thread before the dispatcher starts. A failure is recorded in
 * `jobs`, after which no more work is issued. */
#pragma once

#include "capture/capture.h"
#include "output/view.h"
#include "pipeline/boundaries.h"
#include "pipeline/framer.h"
#include "pipeline/levels.h"
#include "pipeline/rate_meter.h"
#include "pipeline/recorder.h"
#include "pipeline/resources.h"
#include "pipeline/runs.h"
#include "sequencer/sequencer.h"

/* Payloads from one block that have not yet been handed to the engine. */
struct pending {
    const uint8_t *block;
    struct runs runs;
};

struct scheduler {
    struct engine *engine;
    struct jobs *jobs;
    struct capture *capture;
    struct sequencer *sequencer;
    struct setup setup;
    struct resources resources;

    /* Read by the main thread's watchdog, to detect a stuck dispatcher. */
    _Atomic uint64_t heartbeats;
    atomic_bool is_planning;

    struct pending *pending; /* one for each source, then one for resources.held_block */
    unsigned source;         /* the source whose packets are being pushed */
    size_t held_block_used;
    uint64_t released[MAX_SOURCES];
    int64_t arrival_ns; /* of the oldest packet that may complete a frame not yet issued; or 0 */

    bool is_running;
    struct segment segment; /* the running segment, else the last one, else a guess */
    struct signal_info signals[MAX_SIGNALS];
    struct framer framer;
    struct levels levels;
    struct rate_meter rate_meter;
    /* The last time that a frame was used: the count of those, the next frame, and the samples
     * missing. */
    struct last_used {
        uint64_t frames, next_frame, samples_missing;
    } last_used;
    struct recorder recorder;
    struct boundaries boundaries;
    const struct view *view;
    bool has_rows[MAX_OUTPUTS]; /* whether each output has had rows in this segment */
    /* The sequencer's last. It is rounded down to a whole byte, because a partial byte may be
     * shared with a packet that is not yet placed. */
    int64_t watermark;
    int64_t oldest_needed_bit;  /* later jobs need no samples before this position */
    int64_t writable_until_bit; /* placing up to here overwrites nothing that is needed */
    uint32_t segments;
};

/* Also creates the sequencer and guesses the first segment. The caller then sets `setup`. */
void scheduler_open(struct scheduler *scheduler, struct engine *engine, struct jobs *jobs,
                    struct capture *capture, struct snapshots *snapshots, const struct view *view);
/* Accepts a zeroed struct. */
void scheduler_close(struct scheduler *scheduler);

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
/* Whether every row of the slice has been issued, so that the rest of the file can be skipped. */
bool scheduler_slice_is_done(const struct scheduler *scheduler);
/* Issues the last rows. Call it at the end of the input or of the slice. */
void scheduler_finish(struct scheduler *scheduler);
/* Ends the running segment at its next frame, and continues from there with `setup`. On success no
 * job refers to the old setup any more. On failure the old setup stays in force. */
int scheduler_reload(struct scheduler *scheduler, const struct setup *setup, struct error *err);
/* Returns the counters of the run, or of its slice, including the sources' losses. */
struct counters scheduler_counters(const struct scheduler *scheduler);
