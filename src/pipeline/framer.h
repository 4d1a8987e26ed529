/* framer.h: cuts settled samples into batches of frames, and says which rows they finish.
 * Plain bookkeeping: no I/O, no clock, no engine. */
#pragma once

#include "pipeline/validity.h"

struct framer {
    const struct plan *plan;
    const struct window *window;
    int64_t origin; /* the timeline's sample at which frame 0 starts */
    uint64_t next_frame;
    /* The frames that each output takes. Its rows count from the first. */
    struct range taken[MAX_OUTPUTS];
    int64_t first_rows[MAX_OUTPUTS]; /* the frame at which each output's first row would start */
    struct gaps gaps; /* its owner adds to them, and clears them for a new timeline */
    struct frame_counts counts;
};

/* Samples to skip from the timeline's sample `from`, so that a frame starts where fft.align says.
 * `first_count` is the sender's count at the timeline's sample 0. */
int64_t framer_lead_in(const struct config *config, __int128 first_count, int64_t from);
/* Begins with frame 0 at `origin`. Holes stay known. */
void framer_begin(struct framer *framer, const struct plan *plan, const struct window *window,
                  __int128 first_count, int64_t origin);
/* Has the outputs make only the rows that start within these samples of the timeline. */
void framer_confine(struct framer *framer, struct range samples);
/* Whether any of those rows is still to be finished. */
bool framer_has_rows_ahead(const struct framer *framer);
/* Passes over those of the next `ready` frames that no output takes. Returns how many are left. */
uint64_t framer_skip(struct framer *framer, uint64_t ready);
/* Has an output take the frames from the next one on, or none, leaving its row unfinished. */
void framer_switch(struct framer *framer, unsigned output, bool is_on);

/* Frames not yet in a batch that end before the settled position. */
uint64_t framer_ready(const struct framer *framer, int64_t watermark_bits);
/* The timeline's sample at which the next frame starts. */
int64_t framer_next_sample(const struct framer *framer);

/* Describes the next `n_frames`, writing into `notes` and leaving each output's `rows` NULL. With
 * `is_last`, unfinished rows are finished; only then may there be no frames. */
void framer_batch(struct framer *framer, uint32_t n_frames, bool is_last, uint8_t *validity,
                  struct batch *batch);
