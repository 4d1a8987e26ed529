/* recorder.h: the dispatcher thread's part in snapshots, whose history is the sample ring. It holds
 * back the samples that a snapshot may still need, and turns requests into readbacks. */
#pragma once

#include "analysis/plan.h"
#include "pipeline/uploads.h"
#include "snapshot/snapshots.h"

struct recorder {
    struct snapshots *snapshots;
    struct uploads *uploads;

    const struct row_desc
        *row_desc;  /* has just the config and the segment; NULL between segments */
    int64_t origin; /* the sample of the ring at which that segment begins */
    int64_t history_samples;
    struct snapshot_request *operator_request; /* waits here until its samples arrive */
};

void recorder_init(struct recorder *recorder, struct snapshots *snapshots, struct uploads *uploads);
/* Requests count their samples as `segment` does, whose sample 0 is `origin`. */
void recorder_begin(struct recorder *recorder, const struct config *config,
                    const struct segment *segment, int64_t origin);
/* Issues the readbacks that are due, and returns the first sample that must stay in the ring when
 * the outputs need none before `cursor`. `detector` is NULL unless detection has had rows in this
 * segment. */
int64_t recorder_serve(struct recorder *recorder, const struct writer *detector, int64_t cursor);
/* Issues the segment's last readbacks, once the detector has made its requests.
 * Refuses the rest, as any request between segments. */
void recorder_end(struct recorder *recorder, const struct writer *detector);
/* Accepts a zeroed struct. */
void recorder_close(struct recorder *recorder);
