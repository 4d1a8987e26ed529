/* grid.h: where frames begin. They are `hop` samples apart, but begin anew with each triggered
 * record. Frames and samples count from one frame, the grid's first. Compiled as C and as CUDA. */
#pragma once

#include "base/bounds.h"

struct grid {
    int64_t hop;
    /* All 0 if the frames are evenly spaced. `phase` is the first frame's index in its record. */
    uint32_t record_samples, record_frames, phase;
};

/* Returns the sample at which a frame begins. */
BOTH_ENGINES int64_t grid_offset(const struct grid *grid, int64_t frame)
{
    if (!grid->record_frames)
        return frame * grid->hop;
    frame += grid->phase;
    return frame / grid->record_frames * grid->record_samples +
           (frame % grid->record_frames - grid->phase) * grid->hop;
}

/* Returns how many frames begin before a sample. */
static inline int64_t grid_count(const struct grid *grid, int64_t sample)
{
    if (sample <= 0 || !grid->record_frames)
        return sample <= 0 ? 0 : (sample - 1) / grid->hop + 1;
    sample += grid->phase * grid->hop;
    int64_t in_record = (sample % grid->record_samples + grid->hop - 1) / grid->hop;
    return sample / grid->record_samples * grid->record_frames +
           MIN(in_record, grid->record_frames) - grid->phase;
}

/* Returns the grid whose first frame is this one's `frame`. */
static inline struct grid grid_from(struct grid grid, int64_t frame)
{
    grid.phase = grid.record_frames ? (uint32_t)((grid.phase + frame) % grid.record_frames) : 0;
    return grid;
}

/* Returns the most samples between two frames that are `frames` apart. */
static inline int64_t grid_reach(struct grid grid, int64_t frames)
{
    struct grid from_last = grid;
    grid.phase = 0;
    from_last.phase = MAX(grid.record_frames, 1) - 1;
    return MAX(grid_offset(&grid, frames), grid_offset(&from_last, frames));
}
