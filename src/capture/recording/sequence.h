/* sequence.h: joins the blocks and files of a telescope's recording. Each says at which offset of
 * its observation it lies, in bytes of samples, so a jump is loss, unless the observation has
 * changed. */
#pragma once

#include "capture/recording/recording.h"

/* Starts zeroed. */
struct sequence {
    bool has_begun;
    struct context context;
    struct instant epoch;
    uint64_t first_offset; /* of the segment */
    uint64_t next_offset;  /* the caller adds the samples that it reads */
};

/* Gives a piece its time, and says how it follows the last. `file_bytes` is 0 if it is not known.
 */
void sequence_link(struct sequence *sequence, const struct recording *recording,
                   const struct input_config *input, uint64_t file_bytes, struct piece *piece);
