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

/* Both fill `frames`: kernel_unpack when there is one tap, and kernel_filter when there are
 * more. */
void kernel_unpack(const struct unpacking *args, cudaStream_t stream);
void kernel_filter(const struct unpacking *args, cudaStream_t stream);

struct reduction_buffers {
    const float2 *spectra; /* [frame][signal][bin] */
    double *partials;
    const double *carry_in;
    double *carry_out;
    cudaEvent_t carry_ready; /* must be waited for before carry_in or carry_out is used */
};

void kernel_reduce(const struct reduction *work, const struct reduction_buffers *buffers,
                   cudaStream_t stream);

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

#ifdef __cplusplus
}

/* Lets a kernel take a parameter's address without a copy for each thread. Pascal lacks it. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define GRID_CONSTANT
#else
#define GRID_CONSTANT __grid_constant__
#endif

template <typename... Kernels> cudaError_t load_kernels(Kernels... kernels)
{
    cudaFuncAttributes attributes;
    (cudaFuncGetAttributes(&attributes, kernels), ...);
    return cudaGetLastError();
}
#endif
