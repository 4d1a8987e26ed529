// Turns a batch's spectra into rows, by the arithmetic of engine/statistics.h.
//
// An element is one bin of one baseline, and a part is the batch's frames that belong to one row. A
// long part is first summed in chunks of CHUNK_FRAMES frames, to give the GPU enough threads. The
// order of additions is fixed, with no atomics, so that equal input gives equal output.
#include "kernels.h"

namespace
{

constexpr unsigned threads = 256;

__device__ const float2 &spectrum_at(const reduction &work, const float2 *spectra, uint32_t frame,
                                     uint32_t signal, uint32_t bin)
{
    return spectra[(frame * work.n_signals + signal) * work.all_bins +
                   reduction_spectrum_index(&work, bin)];
}

__global__ void copy_spectra(const GRID_CONSTANT reduction work, const float2 *spectra)
{
    uint32_t index = blockIdx.x * threads + threadIdx.x, spectrum = index / work.bins;
    uint32_t bin = index - spectrum * work.bins, row = spectrum / work.n_signals;
    uint32_t signal = spectrum - row * work.n_signals;
    if (row >= work.n_rows)
        return;
    float2 x = spectrum_at(work, spectra, row, signal, bin);
    reinterpret_cast<float2 *>(reduction_row(&work, row))[signal * work.bins + bin] =
        make_float2(work.gain * x.x, work.gain * x.y);
}

constexpr uint32_t piece_bins = 8192;

// A task is up to piece_bins bins of one spectrum.
template <typename Pair>
__global__ void __launch_bounds__(group_block_threads)
    quantise_spectra(const GRID_CONSTANT reduction work, const float2 *spectra, uint32_t pieces)
{
    uint32_t spectrum = group_task() / pieces, row = spectrum / work.n_signals,
             signal = spectrum % work.n_signals;
    uint32_t first = group_task() % pieces * piece_bins, clipped = 0,
             end = row < work.n_rows ? min(first + piece_bins, work.bins) : 0;
    Pair *out = reinterpret_cast<Pair *>(reduction_row(&work, row)) + signal * work.bins;
#pragma unroll 4
    for (uint32_t bin = first + threadIdx.x; bin < end; bin += blockDim.x) {
        float2 x = __ldg(&spectrum_at(work, spectra, row, signal, bin));
        Pair pair;
        pair.x = reduction_quantise(&work, x.x, &clipped);
        pair.y = reduction_quantise(&work, x.y, &clipped);
        out[bin] = pair;
    }
    clipped = group_sum(clipped);
    if (clipped && threadIdx.x == 0)
        atomicAdd(static_cast<uint32_t *>(reduction_field(&work, row, work.layout.clipped_at)) +
                      signal,
                  clipped);
}

void write_complex(const reduction &work, const float2 *spectra, cudaStream_t stream)
{
    uint32_t n_spectra = work.n_rows * work.n_signals, pieces = (work.bins - 1) / piece_bins + 1;
    if (!work.layout.complex_bits) {
        copy_spectra<<<(n_spectra * work.bins - 1) / threads + 1, threads, 0, stream>>>(work,
                                                                                        spectra);
        return;
    }
    auto kernel =
        work.layout.complex_bits == 8 ? quantise_spectra<char2> : quantise_spectra<short2>;
    dim3 block = group_block(min(work.bins, piece_bins));
    kernel<<<group_blocks(n_spectra * pieces, block), block, 0, stream>>>(work, spectra, pieces);
}

__device__ void write_head(const reduction &work, uint32_t row, uint32_t signal, uint32_t frames)
{
    reduction_write_head(&work, row, signal, frames);
    if (row_counts_clipped(&work.layout))
        static_cast<uint32_t *>(reduction_field(&work, row, work.layout.clipped_at))[signal] = 0;
}

// A task is one channel of one signal of one part.
__global__ void __launch_bounds__(group_block_threads)
    write_heads(const GRID_CONSTANT reduction work, uint32_t *counts, const uint32_t *carry_in,
                uint32_t *carry_out)
{
    uint32_t part = group_task() / (work.n_signals * work.n_channels),
             own = group_task() % (work.n_signals * work.n_channels),
             signal = own / work.n_channels;
    uint32_t begin = reduction_part_begin(&work, part), end = reduction_part_begin(&work, part + 1),
             count = end - begin;
    if (work.frame_weights) {
        count = 0;
        for (uint32_t frame = begin + threadIdx.x; frame < end; frame += blockDim.x)
            count += reduction_uses_frame(&work, frame, signal, own % work.n_channels);
        count = group_sum(count);
    }
    if (part >= work.n_parts || threadIdx.x)
        return;
    count += part == 0 && work.carried ? carry_in[own] : 0;
    (part == work.n_rows ? carry_out[own] : counts[group_task()]) = count;
    if (part == work.n_rows || !work.rows)
        return;
    if (work.layout.channels)
        static_cast<uint32_t *>(reduction_field(&work, part, work.layout.channel_frames_at))[own] =
            count;
    else
        write_head(work, part, signal, count);
}

// A warp finds the largest count among the channels of one signal of one row.
__global__ void __launch_bounds__(threads)
    write_channelised_heads(const GRID_CONSTANT reduction work, const uint32_t *counts)
{
    uint32_t task = blockIdx.x * (threads / 32) + threadIdx.x / 32, most = 0;
    if (task >= work.n_rows * work.n_signals)
        return;
    for (uint32_t channel = threadIdx.x % 32; channel < work.n_channels; channel += 32)
        most = max(most, counts[(size_t)task * work.n_channels + channel]);
    for (unsigned distance = 16; distance; distance /= 2)
        most = max(most, __shfl_xor_sync(UINT32_MAX, most, distance));
    if (threadIdx.x % 32 == 0)
        write_head(work, task / work.n_signals, task % work.n_signals, most);
}

__global__ void __launch_bounds__(threads)
    copy_heads(const GRID_CONSTANT reduction work, uint64_t *heads, uint32_t words)
{
    uint32_t index = blockIdx.x * threads + threadIdx.x, row = index / words;
    if (row < work.n_rows)
        heads[index] = static_cast<const uint64_t *>(reduction_field(&work, row, 0))[index % words];
}

// One element's sums, in registers.
template <product P> struct element_sums {
    double sums[MAX_SUMS];
    baseline signals;
    uint32_t bin;

    __device__ element_sums(const reduction &work, uint32_t element)
        : signals(statistic_baseline(P, work.n_signals, element / work.bins)),
          bin(element % work.bins)
    {
        signals.channel = reduction_channel_of(&work, bin);
        for (unsigned i = 0; i < statistic_sums(P); i++)
            sums[i] = statistic_start(P);
    }

    // An excluded frame may hold anything, even NaN, so it is skipped instead of multiplied by 0.
    __device__ void add_frames(const reduction &work, const float2 *spectra, uint32_t begin,
                               uint32_t end)
    {
#pragma unroll 8
        for (uint32_t frame = begin; frame < end; frame++) {
            float2 x = spectrum_at(work, spectra, frame, signals.x, bin);
            if (statistic_is_of_pairs(P)) {
                float2 y = spectrum_at(work, spectra, frame, signals.y, bin);
                if (statistic_takes_pair(&work, frame, signals))
                    statistic_add_pair(P, x.x, x.y, y.x, y.y, sums, 1);
            } else if (float weight =
                           reduction_frame_weight(&work, frame, signals.x, signals.channel);
                       weight != 0) {
                statistic_add(P, &work, signals.x, bin, weighted_power(x, weight), sums, 1);
            }
        }
    }

    __device__ void merge(const double *from, size_t step)
    {
        for (unsigned i = 0; i < statistic_sums(P); i++)
            sums[i] = statistic_merge(P, sums[i], from[i * step]);
    }

    __device__ void store(double *to, size_t step) const
    {
        for (unsigned i = 0; i < statistic_sums(P); i++)
            to[i * step] = sums[i];
    }
};

template <product P>
__global__ void __launch_bounds__(threads)
    add_chunks(const GRID_CONSTANT reduction work, reduction_buffers buffers, uint32_t elements,
               uint32_t chunks)
{
    uint32_t index = blockIdx.x * threads + threadIdx.x, chunk = index / elements;
    uint32_t element = index - chunk * elements, part = chunk / chunks;
    if (part >= work.n_parts)
        return;
    uint32_t begin = reduction_part_begin(&work, part) + chunk % chunks * CHUNK_FRAMES;
    element_sums<P> accumulator(work, element);
    accumulator.add_frames(work, buffers.spectra, begin,
                           min(begin + CHUNK_FRAMES, reduction_part_begin(&work, part + 1)));
    accumulator.store(buffers.partials + (size_t)chunk * statistic_sums(P) * elements + element,
                      elements);
}

// Merges each part's sums, then writes its row or carries the sums to the next batch. The thread's
// x index selects a part and an element, and its y index a subset of the chunks. With no chunks,
// the kernel sums the frames directly.
template <product P>
__global__ void __launch_bounds__(threads)
    finish_parts(const GRID_CONSTANT reduction work, reduction_buffers buffers, uint32_t elements,
                 uint32_t chunks)
{
    __shared__ double shares[MAX_SUMS * threads];
    uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t part = index / elements, element = index - part * elements;
    bool is_inside = part < work.n_parts;

    element_sums<P> accumulator(work, element);
    if (is_inside && !chunks)
        accumulator.add_frames(work, buffers.spectra, reduction_part_begin(&work, part),
                               reduction_part_begin(&work, part + 1));
#pragma unroll 4
    for (uint32_t chunk = threadIdx.y; is_inside && chunk < chunks; chunk += blockDim.y)
        accumulator.merge(buffers.partials +
                              (size_t)(part * chunks + chunk) * statistic_sums(P) * elements +
                              element,
                          elements);
    accumulator.store(shares + threadIdx.y * blockDim.x + threadIdx.x, threads);
    __syncthreads();
    if (!is_inside || threadIdx.y)
        return;

    for (unsigned y = 1; y < blockDim.y; y++)
        accumulator.merge(shares + y * blockDim.x + threadIdx.x, threads);
    if (part == 0 && work.carried)
        accumulator.merge(buffers.carry_in + element, elements);
    if (part == work.n_rows)
        accumulator.store(buffers.carry_out + element, elements);
    else if (work.rows)
        statistic_finish(P, &work, part, accumulator.signals, accumulator.bin, accumulator.sums, 1);
}

template <product P>
void reduce(const reduction &work, const reduction_buffers &buffers, cudaStream_t stream)
{
    uint32_t elements = statistic_baselines(P, work.n_signals) * work.bins;
    uint32_t longest = work.average < work.n_frames ? (uint32_t)work.average : work.n_frames;
    uint32_t chunks = kernel_partial_sets(longest, elements) ? (longest - 1) / CHUNK_FRAMES + 1 : 0;
    uint32_t total = work.n_parts * elements;
    if (buffers.summed_chunks)
        chunks = buffers.summed_chunks;
    else if (chunks)
        add_chunks<P><<<(total * chunks - 1) / threads + 1, threads, 0, stream>>>(work, buffers,
                                                                                  elements, chunks);

    unsigned shares = chunks > 128 ? 32 : chunks > 8 ? 8 : 1;
    dim3 block(threads / shares, shares);
    finish_parts<P>
        <<<(total - 1) / block.x + 1, block, 0, stream>>>(work, buffers, elements, chunks);
}

} // namespace

void kernel_heads(const reduction *work, uint32_t *counts, const uint32_t *carry_in,
                  uint32_t *carry_out, cudaStream_t stream)
{
    dim3 block = group_block(work->frame_weights ? MIN(work->average, work->n_frames) : 1);
    write_heads<<<group_blocks((uint64_t)work->n_parts * work->n_signals * work->n_channels, block),
                  block, 0, stream>>>(*work, counts, carry_in, carry_out);
    if (work->layout.channels && work->rows)
        write_channelised_heads<<<(work->n_rows * work->n_signals - 1) / (threads / 32) + 1,
                                  threads, 0, stream>>>(*work, counts);
}

void kernel_copy_heads(const reduction *work, uint8_t *heads, cudaStream_t stream)
{
    uint32_t words = (uint32_t)(work->layout.values_at / sizeof(uint64_t));
    copy_heads<<<(work->n_rows * words - 1) / threads + 1, threads, 0, stream>>>(
        *work, reinterpret_cast<uint64_t *>(heads), words);
}

void kernel_reduce(const reduction *work, const reduction_buffers *buffers, cudaStream_t stream)
{
    if (work->product == PRODUCT_COMPLEX && work->rows)
        write_complex(*work, buffers->spectra, stream);
#define REDUCE(P)                                                                                  \
    if (work->product == P)                                                                        \
        reduce<P>(*work, *buffers, stream);
    EACH_STATISTIC(REDUCE)
}

cudaError_t kernel_load_reduce(void)
{
#define KERNELS(P) , add_chunks<P>, finish_parts<P>
    return load_kernels(write_heads, copy_heads, write_channelised_heads, quantise_spectra<char2>,
                        quantise_spectra<short2>, copy_spectra EACH_STATISTIC(KERNELS));
}
