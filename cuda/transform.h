/* transform.h: the CUDA engine's chain of steps, with its window and buffers. */
#pragma once

#include "scratch.h"
#include "step.h"

struct cuda_transform;

/* Loads the kernels of all steps. */
int cuda_transform_load(struct error *err);
void cuda_transform_measure(const struct transform_shape *shape, const struct scratch_pool *pool,
                            struct footprint *footprint);
/* Lets cuda_transform_create run beside another thread's uploads. One thread at a time. */
void cuda_transform_prepare(const struct transform_shape *shape);
/* The caller must call cuda_transform_destroy even if this fails. */
int cuda_transform_create(struct cuda_transform **out, const struct transform_shape *shape,
                          struct engine_window window, struct scratch_pool *pool,
                          struct error *err);
void cuda_transform_destroy(struct cuda_transform *transform, struct scratch_pool *pool);
/* Queues the steps. In `work` the caller sets `stream`, and `only_power` with its buffers. */
int cuda_transform_enqueue(const struct batch *batch, const struct ring_params *ring,
                           unsigned stream, struct cuda_batch *work, struct error *err);
