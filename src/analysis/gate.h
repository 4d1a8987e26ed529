/* gate.h: which frames an output takes, and how they fall into rows. It does only bookkeeping: no
 * I/O, no clock, no engine calls. A frame is known by its first sample in the sample ring. */
#pragma once

#include "base/ranges.h"
#include "base/segment.h"
#include "config/config.h"

/* A sample that never comes. */
#define GATE_NEVER (INT64_C(1) << 62)

struct gate {
    bool has_opened; /* it has taken a frame, in any segment */
    bool has_passed; /* its time ran out while it was paused */
    int64_t end_ns;  /* where `duration` ends; fixed once it has opened */

    /* For the running segment. */
    bool is_active;  /* it takes the frames from `next` to `end` */
    bool is_waiting; /* for `start` */
    int64_t origin;  /* the segment's sample 0 for the rows, where a frame begins */
    int64_t hop, row_samples;
    int64_t first; /* the first row's first frame */
    int64_t next;  /* the cursor */
    int64_t end, end_of_duration;
};

/* The rows that some frames fall into. The members are those of struct reduction. */
struct gate_rows {
    uint64_t carried;
    uint32_t n_rows, n_parts;
    int64_t first_sample;
};

/* Returns the first sample from `from` on at which fft.align lets a segment's frames begin. */
int64_t gate_origin(const struct fft_config *fft, const struct segment *segment, int64_t from);
/* Returns the segment as the rows see it, whose sample 0 is `origin`. It shares the signals. */
struct segment gate_segment(const struct fft_config *fft, const struct segment *segment,
                            int64_t origin);
/* Returns the first of the frames origin, origin + step, ... that begins at or after `sample`. */
int64_t gate_round_up(int64_t origin, int64_t step, int64_t sample);

/* Takes the frames from sample `from` on that the output's `start` and `duration` allow. `rows` is
 * from gate_segment. */
void gate_begin(struct gate *gate, const struct output_config *output, const struct segment *rows,
                uint64_t average, int64_t origin, int64_t from);
/* Takes only the rows that begin within `samples`, whose ends are INT64_MAX until they are known.
 */
void gate_limit(struct gate *gate, struct range samples);
/* Goes on with the time of an earlier gate, whose `start` and `duration` were the same. */
void gate_inherit(struct gate *gate, const struct gate *earlier);
/* Lets the time pass up to `sample` for a gate that is paused for the whole segment. */
void gate_pass(struct gate *gate, const struct output_config *output, int64_t sample);
/* Takes no more frames, and abandons the unfinished row. */
void gate_pause(struct gate *gate);
/* Moves on to the first row from `sample` on. Returns how many rows that leaves out. */
uint64_t gate_skip(struct gate *gate, int64_t sample);
/* Takes `n_frames`. With `is_last` it finishes a partial row too, and then pauses. */
struct gate_rows gate_take(struct gate *gate, uint32_t n_frames, bool is_last);

int64_t gate_frames_left(const struct gate *gate);
/* Returns how many frames can be left out without beginning or ending a row. */
int64_t gate_frames_within_row(const struct gate *gate);

/* Whether its `duration` is over. */
static inline bool gate_is_over(const struct gate *gate)
{
    return gate->has_passed || (gate->is_active && gate->end_of_duration < GATE_NEVER &&
                                gate->next >= gate->end_of_duration);
}
