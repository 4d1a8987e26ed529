/* framer.h: divides the samples below the watermark into batches of frames, and works out which
 * rows each batch finishes. It does only bookkeeping: no I/O, no clock, no engine calls.
 *
 * Sample numbers here are indices into the sample ring (see engine/engine.h). */
#pragma once

#include "pipeline/validity.h"

struct framer {
    const struct plan *plan;
    const struct window *window;
    int64_t origin; /* the sample at which frame 0 starts */
    uint64_t next_frame;
    /* The range of frames that each output uses. Its rows are counted from the range's start. */
    struct range used_frames[MAX_OUTPUTS];
    /* The frame at which each output's first row starts when no slice limits the rows. */
    int64_t first_row_frames[MAX_OUTPUTS];
    struct gaps gaps; /* the scheduler adds gaps, and clears them when positions restart at 0 */
    struct frame_counts counts;
};

/* Returns how many samples to skip from sample `from`, so that a frame starts where fft.align
 * requires. `first_count` is the sender's sample count at sample 0. */
int64_t framer_lead_in(const struct config *config, __int128 first_count, int64_t from);
/* Restarts with frame 0 at sample `origin`. Gaps that are already recorded are kept. */
void framer_begin(struct framer *framer, const struct plan *plan, const struct window *window,
                  __int128 first_count, int64_t origin);
/* Limits the outputs, except the live view, to the rows that start within `samples`. */
void framer_limit_rows(struct framer *framer, struct range samples);
/* Whether any output but the live view still has a row to finish within that limit. */
bool framer_has_rows_ahead(const struct framer *framer);
/* Skips the leading frames, of the next `ready`, that no output uses. Returns how many remain. */
uint64_t framer_skip(struct framer *framer, uint64_t ready);
/* Turns an output on from the next frame, or turns it off and abandons its unfinished row. */
void framer_enable_output(struct framer *framer, unsigned output, bool is_on);

/* Returns how many frames lie wholly below the watermark and are not yet in a batch. */
uint64_t framer_ready(const struct framer *framer, int64_t watermark_bits);
/* Returns the samples from frame 0 to the end of an output's first row. */
long double framer_first_row_end(const struct framer *framer, unsigned output);
/* Returns the sample at which the next frame starts. */
int64_t framer_next_sample(const struct framer *framer);

/* Fills `batch` with the next `n_frames` frames and writes their validity data into `validity`.
 * Each output's `rows` is left NULL. With `is_last`, partial rows are finished too; only then may
 * `n_frames` be 0. */
void framer_batch(struct framer *framer, uint32_t n_frames, bool is_last, uint8_t *validity,
                  struct batch *batch);
