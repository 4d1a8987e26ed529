// The reduction over frames that every averaging product shares. A product supplies a Statistic:
//
//   sums                                   a struct of doubles, zero at the start
//   add(sums &, power)                     takes in one frame's |X|^2, with its gain applied
//   merge(sums &, const sums &)
//   value(const sums &, count, scale)      the float that goes into the row
//
// A long part is first added up in chunks, to give the GPU enough threads. The order of additions
// is fixed, with no atomics, so that equal input gives equal output.
#pragma once

#include "kernels.h"

namespace statistic
{

constexpr unsigned threads = 256;

template <typename Statistic>
__device__ void add_frames(const reduction &work, const float2 *spectra, uint32_t element,
                           uint32_t begin, uint32_t end, typename Statistic::sums &sums)
{
    uint32_t elements = work.n_signals * work.bins, signal = element / work.bins;
#pragma unroll 8
    for (uint32_t frame = begin; frame < end; frame++) {
        float gain = work.gains ? work.gains[frame * work.n_signals + signal] : 1;
        float2 x = spectra[frame * elements + element];
        // A frame that stays out may hold anything, NaN too, so a gain of 0 is not multiplied in.
        if (gain != 0)
            Statistic::add(sums, gain * (x.x * x.x + x.y * x.y));
    }
}

template <typename Statistic>
__global__ void __launch_bounds__(threads)
    add_chunks(const __grid_constant__ reduction work, reduction_buffers buffers, uint32_t chunks)
{
    uint32_t elements = work.n_signals * work.bins, index = blockIdx.x * threads + threadIdx.x;
    uint32_t chunk = index / elements, part = chunk / chunks;
    if (part >= work.n_parts)
        return;
    uint32_t begin = reduction_part_begin(&work, part) + chunk % chunks * CHUNK_FRAMES;
    uint32_t end = min(begin + CHUNK_FRAMES, reduction_part_begin(&work, part + 1));
    typename Statistic::sums sums = {};
    add_frames<Statistic>(work, buffers.spectra, index - chunk * elements, begin, end, sums);
    reinterpret_cast<typename Statistic::sums *>(buffers.partials)[index] = sums;
}

// x picks a part and an element; y shares out its chunks. With no chunks it reads the frames.
template <typename Statistic>
__global__ void __launch_bounds__(threads)
    finish_parts(const __grid_constant__ reduction work, reduction_buffers buffers, uint32_t chunks)
{
    using sums_type = typename Statistic::sums;
    __shared__ sums_type shares[threads];
    uint32_t elements = work.n_signals * work.bins, index = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t part = index / elements, element = index - part * elements;
    bool is_inside = part < work.n_parts;

    sums_type sums = {};
    if (is_inside && !chunks)
        add_frames<Statistic>(work, buffers.spectra, element, reduction_part_begin(&work, part),
                              reduction_part_begin(&work, part + 1), sums);
    const sums_type *partials = reinterpret_cast<const sums_type *>(buffers.partials);
#pragma unroll 4
    for (uint32_t chunk = threadIdx.y; is_inside && chunk < chunks; chunk += blockDim.y)
        Statistic::merge(sums, partials[(part * chunks + chunk) * elements + element]);
    shares[threadIdx.y * blockDim.x + threadIdx.x] = sums;
    __syncthreads();
    if (!is_inside || threadIdx.y)
        return;

    for (unsigned y = 1; y < blockDim.y; y++)
        Statistic::merge(sums, shares[y * blockDim.x + threadIdx.x]);
    if (part == 0 && work.carried)
        Statistic::merge(sums, reinterpret_cast<const sums_type *>(buffers.carry_in)[element]);
    uint32_t signal = element / work.bins;
    if (part == work.n_rows) {
        reinterpret_cast<sums_type *>(buffers.carry_out)[element] = sums;
    } else if (work.values) {
        uint32_t count = reduction_count(&work, part, signal);
        double scale = reduction_scale(&work, signal, element - signal * work.bins);
        reduction_row(&work, part)[element] =
            count ? Statistic::value(sums, count, scale) : nanf("");
    }
}

template <typename Statistic>
void reduce(const reduction *work, const reduction_buffers *buffers, cudaStream_t stream)
{
    uint32_t longest = work->average < work->n_frames ? (uint32_t)work->average : work->n_frames;
    uint32_t chunks = longest > CHUNK_FRAMES ? (longest - 1) / CHUNK_FRAMES + 1 : 0;
    uint32_t total = work->n_parts * work->n_signals * work->bins;
    if (chunks)
        add_chunks<Statistic>
            <<<(total * chunks - 1) / threads + 1, threads, 0, stream>>>(*work, *buffers, chunks);

    cudaStreamWaitEvent(stream, buffers->carry_ready, 0);
    unsigned shares = chunks > 128 ? 32 : chunks > 8 ? 8 : 1;
    dim3 block(threads / shares, shares);
    finish_parts<Statistic>
        <<<(total - 1) / block.x + 1, block, 0, stream>>>(*work, *buffers, chunks);
}

template <typename Statistic> cudaError_t load()
{
    return load_kernels(add_chunks<Statistic>, finish_parts<Statistic>);
}

} // namespace statistic
