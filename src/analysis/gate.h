/* gate.h: which frames an output takes, and how they fall into rows. It does only bookkeeping: no
 * I/O, no clock, no engine calls. Samples are those of the sample ring, and frames count from
 * `origin`. */
#pragma once

#include "base/ranges.h"
#include "base/segment.h"
#include "config/config.h"

/* A sample or a frame that never comes. */
#define GATE_NEVER (INT64_C(1) << 62)

struct gate {
    bool has_opened; /* it has taken a frame, in any segment */
    bool has_passed; /* its time ran out while it was paused */
    int64_t end_ns;  /* where `duration` ends; fixed once it has opened */
    /* The time of the last record, or at which the last segment's frames ended. */
    int64_t reached_ns;

    /* For the running segment. */
    bool is_active;            /* it takes the frames from `next` to `end` */
    bool is_waiting;           /* for `start` */
    int64_t origin;            /* the segment's sample 0 for the rows, where a frame begins */
    struct sample_clock clock; /* from there */
    struct grid grid;
    __int128 origin_frame; /* frames from the sender's count 0 to there */
    int64_t average;
    int64_t first; /* the first row's first frame */
    int64_t next;  /* the frame at the cursor */
    int64_t end, end_of_duration;
    int64_t next_record; /* the first sample of the next record whose time it must be told */
};

/* The rows that some frames fall into. The counts are those of struct reduction. */
struct gate_rows {
    uint64_t carried;
    uint32_t n_rows, n_parts;
    int64_t first_frame;
};

/* Returns the first sample from `from` on at which fft.align, or a record, lets a segment's frames
 * begin. */
int64_t gate_origin(const struct fft_config *fft, const struct segment *segment, int64_t from);
/* Returns the segment as the rows see it, whose sample 0 is `origin`. It shares the signals. */
struct segment gate_segment(const struct fft_config *fft, const struct segment *segment,
                            int64_t origin);

/* Takes the frames from sample `from` on that the output's `start` and `duration` allow. `rows` is
 * from gate_segment. */
void gate_begin(struct gate *gate, const struct output_config *output, const struct segment *rows,
                uint64_t average, int64_t origin, int64_t from);
/* Applies `start` and `duration` to the record at `next_record`, before its frames are taken. */
void gate_date_record(struct gate *gate, const struct output_config *output, int64_t time_ns);
/* Takes only the rows that begin within `samples`, whose ends are INT64_MAX until they are known.
 */
void gate_limit(struct gate *gate, struct range samples);
/* Goes on with the time of an earlier gate, whose `start` and `duration` were the same. */
void gate_inherit(struct gate *gate, const struct gate *earlier);
/* Lets the time pass up to `sample` for a gate that is paused for the whole segment. */
void gate_pass(struct gate *gate, const struct output_config *output, int64_t sample);
/* Takes no more frames, and abandons the unfinished row. */
void gate_pause(struct gate *gate);
/* Moves on to the first row after `n_frames`. Returns how many rows that leaves out. */
uint64_t gate_skip(struct gate *gate, int64_t n_frames);
/* Takes `n_frames`. With `is_last` it finishes a partial row too, and then pauses. */
struct gate_rows gate_take(struct gate *gate, uint32_t n_frames, bool is_last);

/* Both return a frame's first sample. */
int64_t gate_sample(const struct gate *gate, int64_t frame);
int64_t gate_cursor(const struct gate *gate);
int64_t gate_frames_left(const struct gate *gate);
/* Returns how many frames can be left out without beginning or ending a row. */
int64_t gate_frames_within_row(const struct gate *gate);

/* Whether its `duration` is over. */
static inline bool gate_is_over(const struct gate *gate)
{
    return gate->has_passed || (gate->is_active && gate->end_of_duration < GATE_NEVER &&
                                gate->next >= gate->end_of_duration);
}
