/* kernels.h: the C interface of the CUDA kernels. Each function queues work on a stream and
 * returns; a failed launch shows in cudaGetLastError. All data pointers are device pointers. */
#pragma once

#include <cuda_runtime_api.h>
#include <math.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "engine/statistics.h"

struct device_sample_ring {
    uint8_t *memory;
    size_t substream_bytes; /* a power of two */
};

/* Like struct run in engine/engine.h, but `source` is a device pointer. */
struct device_run {
    const uint8_t *source;
    int64_t position;
    uint32_t bits, count, stride, substream;
};

enum {
    /* Runs are passed as kernel arguments, since a small copy would queue behind the large ones. */
    RUNS_PER_LAUNCH = 96,
    /* Frames that one thread adds up before the partial sums of a long row are merged. */
    CHUNK_FRAMES = 32,
    /* The fused kernel adds up at least this many, where a row has them. */
    FUSED_MIN_FRAMES = 4,
};

/* Copies the runs' payloads into the sample ring. It may read up to 15 bytes on either side of a
 * payload, within the same aligned 16 bytes. */
void kernel_place(struct device_sample_ring sample_ring, const struct device_run *runs,
                  unsigned n_runs, bool big_endian, cudaStream_t stream);

struct unpacking {
    struct device_sample_ring sample_ring;
    struct sample_layout layout;
    const uint2 *signals; /* x is the substream, and y the interleave index */
    const float *weights;
    const uint32_t *mask;
    size_t mask_words;
    int64_t first_sample, hop;
    uint32_t size, taps, n_frames, n_signals;
    float2 *frames; /* [frame][signal][size], real or complex */
};

void kernel_unpack(const struct unpacking *args, cudaStream_t stream);
void kernel_filter(const struct unpacking *args, cudaStream_t stream);

/* Fills `frames`. */
static inline void kernel_frames(const struct unpacking *args, cudaStream_t stream)
{
    (args->taps > 1 ? kernel_filter : kernel_unpack)(args, stream);
}

struct reduction_buffers {
    const float2 *spectra; /* [frame][signal][bin] */
    double *partials;
    size_t max_partials;
    uint32_t summed_chunks; /* if not 0: `partials` already holds this many sums of each part */
    const double *carry_in;
    double *carry_out;
    cudaEvent_t carry_ready; /* must be waited for before carry_in or carry_out is used */
};

void kernel_reduce(const struct reduction *work, const struct reduction_buffers *buffers,
                   cudaStream_t stream);

/* The fused kernel takes the place of kernel_frames and cuFFT, for the sizes that kernel_load_fused
 * accepts. It may use `frames`, which may be the same memory as `spectra`. */
void kernel_fused_spectra(const struct unpacking *input, float2 *spectra, cudaStream_t stream);
/* Leaves partial sums of power for kernel_reduce, and no spectra. The work begins `skipped` frames
 * into the batch. Returns false, having done nothing, if its rows are too short for that. */
bool kernel_fused_power(const struct unpacking *input, const struct reduction *work,
                        uint32_t skipped, struct reduction_buffers *buffers, cudaStream_t stream);

/* Returns the most sets of partial sums that a batch of `frames` needs. It is 0 for a short batch,
 * and when there are enough elements (baselines times bins) to fill the GPU with threads. */
static inline size_t kernel_partial_sets(size_t frames, size_t elements)
{
    return frames <= CHUNK_FRAMES || elements > 1 << 18 ? 0 : 4 * (frames / CHUNK_FRAMES + 2);
}

/* CUDA loads a kernel at its first launch, which would stall the first packets for milliseconds.
 * These load them at once, and fail if this build holds no code that the current device can run. */
cudaError_t kernel_load_place(void);
cudaError_t kernel_load_unpack(void);
cudaError_t kernel_load_filter(void);
cudaError_t kernel_load_reduce(void);
/* Returns whether the fused kernel can do this FFT on the current device. */
bool kernel_load_fused(uint32_t size, bool is_complex);

#ifdef __cplusplus
}

/* Lets a kernel take a parameter's address without a copy for each thread. Pascal lacks it. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define GRID_CONSTANT
#else
#define GRID_CONSTANT __grid_constant__
#endif

/* Its roundings are spelt out, so that a row is the same whichever kernel summed it. */
inline __device__ float weighted_power(float2 x, float weight)
{
    return __fmul_rn(weight, fmaf(x.x, x.x, __fmul_rn(x.y, x.y)));
}

template <typename... Kernels> cudaError_t load_kernels(Kernels... kernels)
{
    cudaFuncAttributes attributes;
    (cudaFuncGetAttributes(&attributes, kernels), ...);
    return cudaGetLastError();
}
#endif
