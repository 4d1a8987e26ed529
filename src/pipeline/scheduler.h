/* scheduler.h: the dispatcher's dealings with the engine: uploads what the sequencer places, and
 * issues settled frames in batches. Dispatcher thread, or the main thread before that starts.
 *
 * A failure is kept in `jobs`, after which every call here does nothing. */
#pragma once

#include "capture/capture.h"
#include "output/view.h"
#include "pipeline/boundaries.h"
#include "pipeline/framer.h"
#include "pipeline/levels.h"
#include "pipeline/recorder.h"
#include "pipeline/resources.h"
#include "pipeline/runs.h"
#include "sequencer/sequencer.h"

/* Payloads that the engine has yet to be told of, from one block. */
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

    /* For the main thread, which watches for a dispatcher that is stuck. */
    _Atomic uint64_t heartbeats;
    atomic_bool is_planning;

    struct pending *pending; /* one for each source, then one for the spare block */
    unsigned source;         /* whose packets are being fed */
    size_t spare_used;
    uint64_t released[MAX_SOURCES];
    int64_t arrival_ns; /* of the oldest packet that may complete a frame not yet issued; or 0 */

    bool is_running;
    struct segment segment; /* the running one, else the last, else a guess */
    struct framer framer;
    struct levels levels;
    struct recorder recorder;
    struct boundaries boundaries;
    const struct view *view;
    bool has_rows[MAX_OUTPUTS]; /* in this segment */
    int64_t oldest_needed_bit;  /* the timeline before it is of no more use to later jobs */
    int64_t writable_until_bit; /* placing up to here is known to overwrite nothing needed */
    uint32_t segments;
};

/* Also makes the sequencer, and guesses the first segment. The caller then sets `setup`. */
void scheduler_open(struct scheduler *scheduler, struct engine *engine, struct jobs *jobs,
                    struct capture *capture, struct snapshots *snapshots, const struct view *view);
/* Accepts a zeroed issuer. */
void scheduler_close(struct scheduler *scheduler);

/* The packets that follow, from this arrival time on, lie in this block of this source. */
void scheduler_select(struct scheduler *scheduler, unsigned source, const uint8_t *block,
                      int64_t arrival_ns);
/* Issues what is settled. While `more` input waits, only in full batches. */
void scheduler_flush(struct scheduler *scheduler, bool more);
/* Whether every row of a slice is issued, so that the rest of the file can be left. */
bool scheduler_has_done_slice(const struct scheduler *scheduler);
/* At the end of the input, or of a slice. */
void scheduler_finish(struct scheduler *scheduler);
/* Ends the running segment at its next frame and goes on from there with another setup. Once it
 * returns, no job names the old one. If it fails, the old one stays in force. */
int scheduler_reload(struct scheduler *scheduler, const struct setup *setup, struct error *err);
/* The counters of the run or of its slice, those of the sources included. */
struct counters scheduler_counters(const struct scheduler *scheduler);
