/* compute.h: the CUDA streams that turn the sample ring into rows, with their buffers and FFT
 * plans. */
#pragma once

#include "fft.h"
#include "kernels.h"

struct stream_state {
    cudaStream_t stream;
    struct fft fft;
    float2 *frames, *spectra;
    double *partials;
    uint8_t *rows[MAX_OUTPUTS]; /* unused with mapped transfer */
};

struct compute {
    bool is_mapped;
    unsigned n_streams, n_slots;
    struct stream_state streams[MAX_STREAMS];

    bool is_planned;
    bool is_fused; /* the fused kernel does the FFTs, and there are no cuFFT plans */
    struct engine_shape shape;
    uint8_t *memory; /* holds every buffer here and in `streams` */
    size_t memory_bytes, max_partials;
    uint8_t *validity; /* [slot][validity_bytes] */
    /* The sums of unfinished rows, double-buffered: a batch reads side `carry_side` and writes the
     * other. */
    double *carries[MAX_OUTPUTS][PRODUCTS][2];
    unsigned carry_side[MAX_OUTPUTS];
    float *weights;
    uint2 *signals;
    double *scales;
    struct sample_layout layout;
    int64_t hop;
};

/* The caller must call compute_close even if this fails. */
int compute_open(struct compute *compute, unsigned n_streams, unsigned n_slots, bool is_mapped,
                 struct error *err);
void compute_close(struct compute *compute);

/* Returns the total bytes of GPU memory that this shape takes. */
size_t compute_bytes(const struct compute *compute, const struct engine_shape *shape);
int compute_prepare(struct compute *compute, const struct engine_params *params, struct error *err);

/* Returns the GPU address to which a slot's validity data must be copied before its batch runs. */
uint8_t *compute_validity(const struct compute *compute, unsigned slot);
/* Queues the batch's kernels. They wait for the event `previous` before touching the carried
 * sums. */
int compute_batch(struct compute *compute, struct stream_state *state,
                  struct device_sample_ring sample_ring, unsigned slot, const struct batch *batch,
                  cudaEvent_t previous, struct error *err);
/* Queues the copies of the batch's rows to the host. Returns the number of copies, or -1. */
int compute_download(const struct compute *compute, const struct stream_state *state,
                     const struct batch *batch, struct error *err);
