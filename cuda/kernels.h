/* kernels.h: the C interface of the CUDA kernels. Each function queues work on a stream and
 * returns; a failed launch shows in cudaGetLastError. All data pointers are device pointers. */
#pragma once

#include <cuda_runtime_api.h>
#include <math.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "engine/statistics.h"
#include "engine/tuning.h"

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
    FUSED_MAX_BINS = 8193,
};

/* Copies the runs' payloads into the sample ring. It may read up to 15 bytes on either side of a
 * payload, within the same aligned 16 bytes. */
void kernel_place(struct sample_buffer sample_ring, const struct device_run *runs, unsigned n_runs,
                  bool big_endian, cudaStream_t stream);

/* Adds to `count` the samples of `signals` that end within the runs and are not finite. `signals`
 * is NULL to count all. */
void kernel_count_non_finite(struct sample_buffer sample_ring, struct sample_layout layout,
                             const struct engine_signal *signals, uint32_t n_signals,
                             const struct device_run *runs, unsigned n_runs,
                             unsigned long long *count, cudaStream_t stream);

struct unpacking {
    struct sample_buffer sample_ring;
    struct sample_layout layout;
    const struct engine_signal *signals;
    const float *weights;
    /* [signal][mask_words] or NULL. A set bit is a sample to zero, counting from first_sample. */
    const uint32_t *mask;
    size_t mask_words;
    int64_t first_sample;
    struct grid grid;
    uint32_t size, length, taps, n_frames, n_signals;
    float2 *frames; /* [frame][signal][size], real or complex */
};

/* Fills `frames`, through the filter bank. */
void kernel_filter(const struct unpacking *args, cudaStream_t stream);

struct reduction_buffers {
    const float2 *spectra; /* [frame][signal][bin] */
    double *partials;
    size_t max_partials;
    uint32_t summed_chunks; /* if not 0: `partials` already holds this many sums of each part */
    const double *carry_in;
    double *carry_out;
};

/* Writes the rows' heads and `counts`, and carries the counts of an unfinished row over. */
void kernel_heads(const struct reduction *work, uint32_t *counts, const uint32_t *carry_in,
                  uint32_t *carry_out, cudaStream_t stream);
/* Packs the finished rows' heads into pinned host memory. A stream that waited for a copy engine to
 * do this would give up the GPU to a reader's process after every batch. */
void kernel_copy_heads(const struct reduction *work, uint8_t *heads, cudaStream_t stream);
/* Makes the work's product, after kernel_heads. */
void kernel_reduce(const struct reduction *work, const struct reduction_buffers *buffers,
                   cudaStream_t stream);

/* Makes `iq`, after kernel_heads if it goes into rows. */
void kernel_iq(const struct reduction *work, const struct unpacking *input, cudaStream_t stream);

struct tuning {
    struct tuner_shape shape;
    const struct mixer *mixers;
    float2 *ring;
    uint8_t *lacks; /* [frame][source][point], as tuning_is_missing takes them */
    int64_t first_frame;
};

/* Makes the tuned samples of a batch's spectra. */
void kernel_tune(const struct tuning *tuning, const struct unpacking *input, const float2 *spectra,
                 cudaStream_t stream);

/* The fused kernel takes the place of cuFFT, for the sizes that kernel_load_fused accepts. It
 * starts from `frames`, which may be the same memory as `spectra`, unless kernel_fused_unpacks says
 * that it can read the sample ring and `has_frames` is false. */
bool kernel_fused_unpacks(const struct unpacking *input);
void kernel_fused_spectra(const struct unpacking *input, bool has_frames, float2 *spectra,
                          cudaStream_t stream);
/* Leaves partial sums of power for kernel_reduce, and no spectra. Returns false, having done
 * nothing, if the work's rows are too short for that. */
bool kernel_fused_power(const struct unpacking *input, bool has_frames,
                        const struct reduction *work, struct reduction_buffers *buffers,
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
cudaError_t kernel_load_filter(void);
cudaError_t kernel_load_reduce(void);
cudaError_t kernel_load_iq(void);
cudaError_t kernel_load_tune(void);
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

// A kernel in which a group of threads shares each task has blocks of this shape: x counts a
// group's threads, and y the groups. A thread gets 16 or more of a task's `items`, where it has
// that many.
constexpr unsigned group_block_threads = 512;

inline dim3 group_block(uint64_t items)
{
    unsigned lanes = 1;
    while (lanes < group_block_threads && 32 * lanes <= items)
        lanes *= 2;
    return {lanes, group_block_threads / lanes};
}

inline unsigned group_blocks(uint64_t tasks, dim3 block)
{
    return (unsigned)((tasks - 1) / block.y + 1);
}

inline __device__ uint32_t group_task()
{
    return blockIdx.x * blockDim.y + threadIdx.y;
}

// Returns the sum over the group, in a fixed order. Every thread of the block must call it.
template <typename Number> __device__ Number group_sum(Number value)
{
    __shared__ Number shared[group_block_threads];
    if (blockDim.x == 1)
        return value;
    Number *sums = shared + threadIdx.y * blockDim.x;
    __syncthreads();
    sums[threadIdx.x] = value;
    for (unsigned half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    __syncthreads();
    return sums[0];
}

template <typename... Kernels> cudaError_t load_kernels(Kernels... kernels)
{
    cudaFuncAttributes attributes;
    (cudaFuncGetAttributes(&attributes, kernels), ...);
    return cudaGetLastError();
}
#endif
