/* reducer.h: turns spectra into one output's rows, on the GPU. */
#pragma once

#include "scratch.h"
#include "step.h"

struct cuda_reducer;

/* One output's share of one batch, with the GPU's pointers. */
struct reducer_task {
    struct cuda_reducer *reducer;
    struct reduction work;
    struct reduction_buffers buffers;
    uint8_t *host_rows; /* NULL if no download is needed */
    struct shared_rows shared;
};

/* With `is_mapped`, kernels write the rows straight into host memory. */
void cuda_reducer_measure(const struct reducer_shape *shape, bool is_mapped,
                          const struct scratch_pool *pool, struct footprint *footprint);
/* The caller must call cuda_reducer_destroy even if this fails. */
int cuda_reducer_create(struct cuda_reducer **out, const struct reducer_shape *shape,
                        bool is_mapped, struct scratch_pool *pool, struct error *err);
int cuda_reducer_set_signals(struct cuda_reducer *reducer, const struct row_signal *signals,
                             struct error *err);
void cuda_reducer_destroy(struct cuda_reducer *reducer, struct scratch_pool *pool);

struct reducer_task cuda_reducer_task(const struct batch_output *output, unsigned stream);
/* Queues the task's kernels behind the batch's steps, and behind this reducer's last batch. */
int cuda_reducer_enqueue(struct reducer_task *task, const struct cuda_batch *batch,
                         struct error *err);
/* Queues the copy of the rows to the host, which must come before the stream's next task. */
int cuda_reducer_download(const struct reducer_task *task, cudaStream_t stream, struct error *err);
