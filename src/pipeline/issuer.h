/* issuer.h: the dispatcher's dealings with the engine: uploads what the sequencer places, and
 * issues settled frames in batches. Dispatcher thread, or the main thread before that starts.
 *
 * A failure is kept in `jobs`, after which every call here does nothing. */
#pragma once

#include "capture/capture.h"
#include "pipeline/framer.h"
#include "pipeline/jobs.h"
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
    const struct config *config;
    struct writer *writers[MAX_OUTPUTS];

    struct pending *pending; /* one for each source, then one for `spare` */
    unsigned source;         /* whose packets are being fed */
    uint8_t *spare;          /* a pinned block for packets that were held */
    size_t spare_used;
    uint8_t *notes;
    size_t notes_bytes;
    uint64_t released[MAX_SOURCES];

    bool is_running;
    struct plan plan;
    struct window window;
    struct framer framer;
    const struct series *series[MAX_OUTPUTS];
    bool has_rows[MAX_OUTPUTS];    /* in this segment */
    bool is_shedding[MAX_OUTPUTS]; /* its queue is full, and its rows are dropped */
    int64_t keep_bit;              /* the timeline before it is of no more use to later jobs */
    int64_t room_bit;              /* placing up to here is known to overwrite nothing needed */
    uint32_t segments;
};

/* With the engine, jobs, capture and config set. */
void issuer_open(struct issuer *issuer);
/* Accepts a zeroed issuer. */
void issuer_close(struct issuer *issuer);

/* Fails if the plan does not fit in memory together with `other_bytes` more on the host. */
int issuer_measure(struct issuer *issuer, const struct plan *plan, size_t other_bytes,
                   struct error *err);
/* Makes the engine and the queues ready for such a segment, so that it can begin at once. */
int issuer_rehearse(struct issuer *issuer, const struct segment *segment, struct error *err);

/* The sink for the sequencer. */
struct sequencer_sink issuer_sink(struct issuer *issuer);
/* The packets that follow lie in this block of this source. */
void issuer_select(struct issuer *issuer, unsigned source, const uint8_t *block);
/* Issues what is settled. While `more` input waits, only in full batches. */
void issuer_flush(struct issuer *issuer, bool more);
/* The run's counters, those of the sources included. */
struct counters issuer_counters(const struct issuer *issuer);
