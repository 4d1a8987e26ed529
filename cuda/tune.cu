// Turns a batch's spectra into tuned samples, by the arithmetic of engine/tuning.h.
#include "block_fft.cuh"
#include "kernels.h"

namespace
{

using small_fft = block_fft<TUNER_POINTS>;
constexpr unsigned threads = 128, block_tasks = threads / small_fft::threads;

// A task is the D input samples of one point of one signal's frame.
__global__ void __launch_bounds__(group_block_threads)
    find_lacks(const GRID_CONSTANT tuning args, const GRID_CONSTANT unpacking input)
{
    uint32_t point = group_task() % TUNER_POINTS, spectrum = group_task() / TUNER_POINTS,
             frame = spectrum / input.n_signals;
    mask_share share = {0, 0, threadIdx.x, blockDim.x};
    if (frame < input.n_frames) {
        share.begin = (uint32_t)grid_offset(&input.grid, frame) + point * args.shape.decimation;
        share.end = share.begin + args.shape.decimation;
    }
    uint32_t missing = group_sum(
        validity_count_missing(input.mask + spectrum % input.n_signals * input.mask_words, share));
    if (frame < input.n_frames && threadIdx.x == 0)
        args.lacks[group_task()] = missing > 0;
}

// A task is one tuned signal of one frame. Threads with none still take part in the FFT's barriers.
__global__ void __launch_bounds__(threads)
    tune(const GRID_CONSTANT tuning args, const float2 *spectra, uint32_t bins, uint32_t n_frames)
{
    __shared__ float2 shared[block_tasks * small_fft::shared_points];
    const small_fft fft(shared + threadIdx.x / small_fft::threads * small_fft::shared_points,
                        threadIdx.x % small_fft::threads);
    uint32_t task = blockIdx.x * block_tasks + threadIdx.x / small_fft::threads,
             signal = task % args.shape.n_signals, frame = task / args.shape.n_signals;
    const mixer &own = args.mixers[signal];
    size_t spectrum = (size_t)min(frame, n_frames - 1) * args.shape.n_sources + own.source;

    float2 values[thread_points];
#pragma unroll
    for (unsigned j = 0; j < thread_points; j++) {
        tuned_value x = tuning_fold(&args.shape, &own,
                                    reinterpret_cast<const float *>(spectra + spectrum * bins),
                                    fft.thread + j * small_fft::threads);
        values[j] = make_float2(x.re, x.im);
    }
    fft.transform(values);
    if (frame >= n_frames)
        return;

    const rotation turning = tuning_rotation(&own, args.first_frame + frame);
#pragma unroll
    for (unsigned j = 0; j < thread_points; j++) {
        uint32_t point = fft.thread + j * small_fft::threads;
        if (point < TUNER_REACH || point >= TUNER_REACH + TUNER_HOP)
            continue;
        tuned_value turn;
        sincospif((float)(int32_t)((turning.phase + turning.step * point) >> 32) * 0x1p-31F,
                  &turn.im, &turn.re);
        tuned_value x = tuning_mix(own.sign, {values[j].x, values[j].y}, turn);
        if (args.lacks && tuning_is_missing(args.lacks + spectrum * TUNER_POINTS, point))
            x.re = NAN;
        args.ring[tuning_place(&args.shape, signal, args.first_frame + frame, point)] =
            make_float2(x.re, x.im);
    }
}

} // namespace

void kernel_tune(const tuning *given, const unpacking *input, const float2 *spectra,
                 cudaStream_t stream)
{
    tuning args = *given;
    dim3 block = group_block(args.shape.decimation / 8);
    if (input->mask)
        find_lacks<<<group_blocks((uint64_t)input->n_frames * input->n_signals * TUNER_POINTS,
                                  block),
                     block, 0, stream>>>(args, *input);
    else
        args.lacks = nullptr;
    uint32_t tasks = input->n_frames * args.shape.n_signals,
             bins = args.shape.is_complex ? input->size : input->size / 2 + 1;
    tune<<<(tasks - 1) / block_tasks + 1, threads, 0, stream>>>(args, spectra, bins,
                                                                input->n_frames);
}

cudaError_t kernel_load_tune(void)
{
    return load_kernels(find_lacks, tune);
}
