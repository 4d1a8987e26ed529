/* recorder.h: the dispatcher's part in snapshots. The timeline is their history: this remembers its
 * holes, says how much of it may be given up, and turns requests into fetches. */
#pragma once

#include "pipeline/gaps.h"
#include "snapshot/snapshots.h"

struct recorder {
    struct snapshots *snapshots;
    const struct plan *plan;
    const struct row_desc *row_desc; /* any of the running segment's */
    int64_t origin;                  /* the timeline's sample at which that begins */
    struct gaps gaps;
    struct snapshot_request *asked; /* by an operator; it waits for its samples */
};

/* In bits of the timeline. */
struct recorder_state {
    int64_t kept, watermark;
    int64_t giving_up; /* what lies before it is about to go; INT64_MAX at the segment's end */
    bool is_watched;   /* detection has been given rows, and may yet ask */
};

enum recorder_step {
    RECORDER_IDLE,
    RECORDER_READBACK, /* this must be issued now */
    RECORDER_WAIT,     /* giving up those samples would spoil a snapshot */
};

void recorder_begin(struct recorder *recorder, const struct plan *plan,
                    const struct row_desc *row_desc, int64_t origin);
void recorder_add_gap(struct recorder *recorder, unsigned substream, struct range bits);
enum recorder_step recorder_next(struct recorder *recorder, struct recorder_state state,
                                 struct readback *readback);
/* Between segments: refuses every request. */
void recorder_rest(struct recorder *recorder);
