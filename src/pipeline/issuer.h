/* issuer.h: the dispatcher's dealings with the engine: uploads what the sequencer places, and
 * issues settled frames in batches. Dispatcher thread, or the main thread before that starts.
 *
 * A failure is kept in `jobs`, after which every call here does nothing. */
#pragma once

#include "capture/capture.h"
#include "output/view.h"
#include "pipeline/cuts.h"
#include "pipeline/framer.h"
#include "pipeline/levels.h"
#include "pipeline/provision.h"
#include "pipeline/recorder.h"
#include "pipeline/runs.h"
#include "placement/sequencer.h"

/* Payloads that the engine has yet to be told of, from one block. */
struct pending {
    const uint8_t *block;
    struct runs runs;
};

struct issuer {
    struct engine *engine;
    struct jobs *jobs;
    struct capture *capture;
    struct sequencer *sequencer;
    struct setup setup;
    struct provision provision;

    /* For the main thread, which watches for a dispatcher that is stuck. */
    _Atomic uint64_t turns;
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
    struct cuts cuts;
    const struct view *view;
    bool has_rows[MAX_OUTPUTS]; /* in this segment */
    int64_t keep_bit;           /* the timeline before it is of no more use to later jobs */
    int64_t room_bit;           /* placing up to here is known to overwrite nothing needed */
    uint32_t segments;
};

/* Also makes the sequencer, and guesses the first segment. The caller then sets `setup`. */
void issuer_open(struct issuer *issuer, struct engine *engine, struct jobs *jobs,
                 struct capture *capture, struct snapshots *snapshots, const struct view *view);
/* Accepts a zeroed issuer. */
void issuer_close(struct issuer *issuer);

/* The packets that follow, from this arrival time on, lie in this block of this source. */
void issuer_select(struct issuer *issuer, unsigned source, const uint8_t *block,
                   int64_t arrival_ns);
/* Issues what is settled. While `more` input waits, only in full batches. */
void issuer_flush(struct issuer *issuer, bool more);
/* Whether every row of a slice is issued, so that the rest of the file can be left. */
bool issuer_has_done_slice(const struct issuer *issuer);
/* At the end of the input, or of a slice. */
void issuer_finish(struct issuer *issuer);
/* Ends the running segment at its next frame and goes on from there with another setup. Once it
 * returns, no job names the old one. If it fails, the old one stays in force. */
int issuer_reload(struct issuer *issuer, const struct setup *setup, struct error *err);
/* The counters of the run or of its slice, those of the sources included. */
struct counters issuer_counters(const struct issuer *issuer);
