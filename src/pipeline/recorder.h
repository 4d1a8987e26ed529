/* recorder.h: the dispatcher thread's part in snapshots, whose history is the sample ring. The
 * recorder remembers the gaps in that history, says whether old samples may be overwritten, and
 * turns snapshot requests into readbacks. */
#pragma once

#include "pipeline/gaps.h"
#include "snapshot/snapshots.h"

struct recorder {
    struct snapshots *snapshots;
    const struct plan *plan;
    const struct row_desc *row_desc; /* of any output in the running segment */
    int64_t origin;                  /* the sample ring index at which the segment begins */
    struct gaps gaps;
    struct snapshot_request *operator_request; /* waits here until its samples arrive */
};

/* Positions are in bits, as in the sample ring. */
struct recorder_state {
    /* The sample ring holds the samples between these two positions. */
    int64_t oldest_kept, watermark;
    /* Samples before this position are about to be discarded. It is INT64_MAX at the segment's
     * end. */
    int64_t discard_before;
    bool is_detecting; /* detection has received rows, and may still request a snapshot */
};

enum recorder_step {
    RECORDER_IDLE,
    RECORDER_READBACK, /* the caller must issue the readback now */
    RECORDER_WAIT,     /* a snapshot may still need the samples about to be discarded */
};

void recorder_begin(struct recorder *recorder, const struct plan *plan,
                    const struct row_desc *row_desc, int64_t origin);
void recorder_add_gap(struct recorder *recorder, unsigned substream, struct range bits);
enum recorder_step recorder_next(struct recorder *recorder, struct recorder_state state,
                                 struct readback *readback);
/* Refuses every pending request. Called between segments. */
void recorder_refuse_all(struct recorder *recorder);
