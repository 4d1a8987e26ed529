/* uploads.h: takes placed payloads from the blocks to the sample ring, as part of the next job.
 * Dispatcher thread only. */
#pragma once

#include "analysis/sample_ring.h"
#include "capture/capture.h"
#include "pipeline/jobs.h"
#include "pipeline/runs.h"

struct uploads {
    struct jobs *jobs;
    const struct capture *capture;
    const struct sample_ring *ring;

    /* Payloads from one block that have not yet been handed to the engine: for each source, and
     * then for `held_block`. */
    struct pending {
        const uint8_t *block;
        struct runs runs;
    } * pending;
    unsigned source;     /* the source whose packets are being pushed */
    uint8_t *held_block; /* pinned; stages the payloads that the sequencer held back */
    size_t held_block_used;
    uint64_t released[MAX_SOURCES];
    bool is_counting;
    int64_t writable_until_bit; /* placing up to here overwrites nothing that is needed */
};

void uploads_init(struct uploads *uploads, struct jobs *jobs, const struct capture *capture,
                  const struct sample_ring *ring);
int uploads_allocate(struct uploads *uploads, struct error *err);
/* Accepts a zeroed struct. */
void uploads_close(struct uploads *uploads);

/* The next payloads lie in `block` of `source`, unless the sequencer held them back. */
void uploads_select(struct uploads *uploads, unsigned source, const uint8_t *block);
void uploads_add(struct uploads *uploads, unsigned substream, struct range bits,
                 const uint8_t *payload);
/* Adds all pending uploads to the job being built, and returns as jobs_begin_batch does. */
struct job *uploads_begin_job(struct uploads *uploads);
/* Submits them in a job of their own, and waits until at most `max_in_flight` jobs are in flight.
 * Returns false after a failure. */
bool uploads_submit(struct uploads *uploads, unsigned max_in_flight);
/* Whether a block has been used up that no job will return to its ring. */
bool uploads_hold_blocks(const struct uploads *uploads);
/* Says whether the samples from here on belong to the run's slice. */
void uploads_set_counting(struct uploads *uploads, bool is_counting);

/* Returns the position up to which the ring can be written once all jobs are done. */
int64_t uploads_limit(const struct uploads *uploads);
/* Waits until it can be written up to bit `end`. Call it at the start of a segment too. */
void uploads_wait_for_space(struct uploads *uploads, int64_t end);
/* Whether a wait for a writer that began at `begun_ns` may go on: without limit for a file, and
 * briefly for a live source. */
bool uploads_may_wait(const struct uploads *uploads, int64_t begun_ns);
