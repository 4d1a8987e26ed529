/* transform.h: the CPU engine's work on a batch: unpack, FFT and reduce, one frame at a time so
 * that the data stays in cache. Workers run batches in parallel, and the sums of rows that span
 * batches are merged afterwards, in order. */
#pragma once

#include "engine/cpu/sample_ring.h"

struct transform;

size_t transform_bytes(const struct engine_shape *shape, unsigned n_workers, unsigned n_slots);
/* Only one thread may call it at a time, because it runs FFTW's planner. Returns NULL if allocation
 * fails. */
struct transform *transform_create(const struct engine_shape *shape, unsigned n_workers,
                                   unsigned n_slots);
/* Accepts NULL. */
void transform_destroy(struct transform *transform);
/* Sets a segment's parameters, which must have the transform's shape. No batch may be in flight. */
void transform_set_params(struct transform *transform, const struct engine_params *params);

/* Worker threads only. Writes the rows that lie wholly within the batch. */
void transform_run(struct transform *transform, const struct sample_ring *sample_ring,
                   unsigned worker, unsigned slot, const struct batch *batch);
/* Drain thread only, in batch order. Updates the carried sums, and writes the row that began in an
 * earlier batch if this batch finishes it. */
void transform_join(struct transform *transform, unsigned slot, const struct batch *batch);
