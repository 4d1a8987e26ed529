/* issue.h: makes the issuer's jobs. scheduler.c says when, from what the sequencer tells it. */
#pragma once

#include "pipeline/scheduler.h"

/* Tells the engine of the payloads. */
void issue_upload(struct scheduler *scheduler, struct pending *pending);
/* Ends the current job with a batch of `n_frames`, which may be none. False after a failure. */
bool issue_batch(struct scheduler *scheduler, uint32_t n_frames, bool is_last, int64_t watermark);
/* Issues batches for as long as `least` frames are ready. */
void issue_frames(struct scheduler *scheduler, int64_t watermark, uint32_t least);
/* Fetches the snapshots that are due. `giving_up` is as in struct recorder_state. */
void issue_snapshots(struct scheduler *scheduler, int64_t watermark, int64_t giving_up);
/* Waits until the timeline can take samples up to `end` without overwriting any still needed. */
void issue_wait_for_space(struct scheduler *scheduler, int64_t end);
/* Whole bytes only: the last one may be shared with a packet that is yet to be placed. */
int64_t issue_watermark(struct scheduler *scheduler);
