/* fft.h: one stream's cuFFT plans. A plan has a fixed batch size, and our batches vary with the
 * traffic, so there is a plan for the largest batch, one for half of it, and so on. */
#pragma once

#include "engine/engine.h"

#include <cufft.h>

struct fft {
    bool is_complex;
    struct {
        cufftHandle handle;
        uint32_t frames;
    } plans[32];
    unsigned n_plans;
    void *work_area;
};

/* Returns an estimate of the GPU memory that the plans take. */
size_t fft_bytes(const struct engine_shape *shape);
/* The caller must call fft_close even if this fails. */
int fft_open(struct fft *fft, const struct engine_shape *shape, cudaStream_t stream,
             struct error *err);
void fft_close(struct fft *fft);
/* Transforms at least `n_frames` frames of every signal. Complex frames are done in place. */
int fft_run(const struct fft *fft, float2 *frames, float2 *spectra, uint32_t n_frames,
            struct error *err);
