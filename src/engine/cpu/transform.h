/* transform.h: the CPU engine's work on a batch: unpack, FFT and reduce, a frame at a time so that
 * it stays in cache. Workers run batches side by side; their loose ends are joined in order. */
#pragma once

#include "engine/cpu/sample_ring.h"

struct transform;

size_t transform_bytes(const struct engine_shape *shape, unsigned n_workers, unsigned n_slots);
/* FFTW plans from one thread at a time. NULL if memory is refused. */
struct transform *transform_create(const struct engine_shape *shape, unsigned n_workers,
                                   unsigned n_slots);
/* Accepts NULL. */
void transform_destroy(struct transform *transform);
/* With no batch under way. The recipe has the transform's shape. */
void transform_tune(struct transform *transform, const struct engine_params *params);

/* A worker. Writes the rows that lie wholly within the batch. */
void transform_run(struct transform *transform, const struct sample_ring *sample_ring,
                   unsigned worker, unsigned slot, const struct batch *batch);
/* The drain, in order of batches. Writes the row that began in an earlier one. */
void transform_join(struct transform *transform, unsigned slot, const struct batch *batch);
