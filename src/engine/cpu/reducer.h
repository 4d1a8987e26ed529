/* reducer.h: turns spectra into one output's rows, on the CPU. Workers run batches in parallel, and
 * the sums of rows that span batches are merged afterwards, in order. */
#pragma once

#include "engine/cpu/step.h"

struct cpu_reducer;

/* A worker's progress through one batch. */
struct reducer_pass {
    const struct cpu_reducer *reducer;
    struct reduction work;
    unsigned slot;
    uint32_t part, part_end;
    double *sums;
    float *spectra; /* of all signals of a frame, if a product needs pairs */
};

size_t cpu_reducer_bytes(const struct reducer_shape *shape, const struct engine *engine);
/* Returns NULL if allocation fails. */
struct cpu_reducer *cpu_reducer_create(const struct reducer_shape *shape,
                                       const struct engine *engine);
void cpu_reducer_set_signals(struct cpu_reducer *reducer, const struct row_signal *signals);
void cpu_reducer_destroy(struct cpu_reducer *reducer);

/* Worker threads only, for these three. They write the rows that lie wholly within the batch. A
 * frame's weight must be set before its spectrum is added. */
void cpu_reducer_begin(struct reducer_pass *pass, const struct batch_output *output,
                       const float *frame_weights, unsigned worker, unsigned slot);
void cpu_reducer_add(struct reducer_pass *pass, uint32_t frame, const struct cpu_frame *made);
void cpu_reducer_end_frame(struct reducer_pass *pass, uint32_t frame);
/* Drain thread only, in batch order. Updates the carried sums, and writes the row that began in an
 * earlier batch if this batch finishes it. */
void cpu_reducer_join(const struct batch_output *output, unsigned slot);
