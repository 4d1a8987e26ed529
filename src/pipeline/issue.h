/* issue.h: builds jobs and submits them to the engine. scheduler.c decides when, from the
 * sequencer's events. Dispatcher thread only. */
#pragma once

#include "pipeline/scheduler.h"

/* Hands the pending runs to the engine as part of the current job, and empties `pending`. */
void issue_upload(struct scheduler *scheduler, struct pending *pending);
/* Submits the current job with a batch of `n_frames`, which may be 0. `is_last` ends the segment's
 * rows. Returns false after a failure. */
bool issue_batch(struct scheduler *scheduler, uint32_t n_frames, bool is_last, int64_t watermark);
/* Issues batches for as long as at least `min_frames` frames are ready. */
void issue_frames(struct scheduler *scheduler, int64_t watermark, uint32_t min_frames);
/* Issues readbacks for the snapshots that are due. `discard_before` is as in struct
 * recorder_state. */
void issue_snapshots(struct scheduler *scheduler, int64_t watermark, int64_t discard_before);
/* Waits until the sample ring can be written up to bit `end` without overwriting samples that are
 * still needed. */
void issue_wait_for_space(struct scheduler *scheduler, int64_t end);
