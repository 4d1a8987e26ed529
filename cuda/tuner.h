/* tuner.h: turns spectra into tuned samples, in a ring on the GPU. */
#pragma once

#include "engine/engine.h"
#include "step.h"

struct cuda_tuner;

/* The caller must call cuda_tuner_destroy even if this fails. */
int cuda_tuner_create(struct cuda_tuner **out, const struct tuner_shape *shape, unsigned n_streams,
                      struct error *err);
int cuda_tuner_set_mixers(struct cuda_tuner *tuner, const struct mixer *mixers, struct error *err);
void cuda_tuner_destroy(struct cuda_tuner *tuner);

/* Queues its kernels behind the batch's steps, which run on stream number `stream`. */
int cuda_tuner_enqueue(const struct batch_tuner *task, const struct cuda_batch *batch,
                       unsigned stream, struct error *err);
/* Has the stream wait for all of the tuner's batches so far, and gives its ring. */
int cuda_tuner_await(const struct cuda_tuner *tuner, cudaStream_t stream, struct ring_params *ring,
                     struct error *err);
