// Reads frames out of the sample ring as windowed floats.
#include "readers.cuh"
#include "step.h"

namespace
{

constexpr unsigned threads = 256;
// A thread unpacks the same pair of this many frames, with one load of the weights.
constexpr unsigned strip_frames = 8;

template <typename Reader>
__global__ void __launch_bounds__(threads)
    unpack(const GRID_CONSTANT unpacking args, const GRID_CONSTANT Reader reader)
{
    bool is_complex = args.layout.format.is_complex;
    uint32_t pairs = unpacking_pairs(args), thread = blockIdx.x * threads + threadIdx.x;
    uint32_t pair = thread % pairs, signal = thread / pairs % args.n_signals,
             first = thread / pairs / args.n_signals * strip_frames;
    if (first >= args.n_frames)
        return;
    signal_source source(args, signal);
    float2 weights = pair_weights(args.weights, is_complex, pair), values[strip_frames] = {};
    uint32_t count = min(strip_frames, args.n_frames - first);
    uint32_t start = pair_start(args, pair);
    // All loads are issued before the first store.
#pragma unroll
    for (unsigned i = 0; i < strip_frames; i++) {
        uint64_t offset = grid_offset(&args.grid, first + i) + start;
        if (i < count && start < args.length)
            values[i] = zero_missing(args, source, offset,
                                     reader.read(args, source, args.first_sample + offset));
    }
    float2 *out = args.frames + ((size_t)first * args.n_signals + signal) * pairs + pair;
#pragma unroll
    for (unsigned i = 0; i < strip_frames; i++)
        if (i < count)
            out[i * args.n_signals * pairs] = weigh(zero_padding(args, start, values[i]), weights);
}

template <typename... Readers> cudaError_t load()
{
    cudaError_t status = load_kernels(unpack<Readers>...);
    return status == cudaSuccess ? kernel_load_filter() : status;
}

int enqueue(void *, cuda_batch *batch, error *)
{
    const unpacking &args = batch->input;
    batch->has_frames =
        !batch->is_fused || batch->next_step != STEP_fft || !kernel_fused_unpacks(&args);
    uint32_t total =
        ((args.n_frames - 1) / strip_frames + 1) * args.n_signals * unpacking_pairs(args);
    if (args.taps > 1)
        kernel_filter(&args, batch->stream);
    else if (batch->has_frames)
        with_reader(args, [&](auto reader) {
            unpack<<<(total - 1) / threads + 1, threads, 0, batch->stream>>>(args, reader);
        });
    return 0;
}

} // namespace

const cuda_step cuda_step_unpack = {enqueue, nullptr, load<ALL_READERS>};
