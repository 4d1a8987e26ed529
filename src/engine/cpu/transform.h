/* transform.h: the CPU engine's chain of steps, and its work on a batch. */
#pragma once

#include "engine/cpu/step.h"

struct cpu_transform;

size_t cpu_transform_bytes(const struct transform_shape *shape, unsigned n_workers);
int cpu_transform_create(struct cpu_transform **out, const struct transform_shape *shape,
                         struct engine_window window, unsigned n_workers, struct error *err);
void cpu_transform_destroy(struct cpu_transform *transform);

/* Worker threads only. Passes each frame of the batch through the steps and on to the reducers. */
void cpu_transform_run(const struct batch *batch, const struct ring_params *ring,
                       bool may_hold_non_finite, unsigned worker, unsigned slot);
