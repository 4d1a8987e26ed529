/* batch_gaps.h: lists what a batch's signals lack, in the form that the engines take. */
#pragma once

#include "analysis/sample_ring.h"

struct gap_request {
    const struct transform_shape *shape;
    const struct sample_ring *ring;
    const struct ranges *common; /* if not NULL: the gaps of every signal, in place of the ring's */
    struct range samples;        /* of the batch */
    struct range held;           /* outside these, all are missing */
};

/* `capacity` is that of the batch's gaps, which grow to fit. */
void batch_gaps_fill(struct batch *batch, size_t *capacity, const struct gap_request *request);
