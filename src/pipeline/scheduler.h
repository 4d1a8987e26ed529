/* scheduler.h: acts on the sequencer's events. It has payloads uploaded, moves the sample ring's
 * watermark, and says when frames are issued. Dispatcher thread only, or the main thread before the
 * dispatcher starts. */
#pragma once

#include "analysis/levels.h"
#include "pipeline/rate_meter.h"
#include "pipeline/segments.h"
#include "sequencer/sequencer.h"

struct scheduler {
    struct sequencer *sequencer;
    struct sample_ring ring;
    struct uploads uploads;
    struct segments segments;
    struct boundaries boundaries;
    struct levels levels;
    struct rate_meter rate_meter;
    int64_t arrival_ns, busy_since_ns; /* as in struct progress */
};

/* Also creates the sequencer and guesses the first segment. */
void scheduler_open(struct scheduler *scheduler, struct segments_setup setup);
/* Accepts a zeroed struct. */
void scheduler_close(struct scheduler *scheduler);
/* Issues the complete frames, and then does as segments_apply. */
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
