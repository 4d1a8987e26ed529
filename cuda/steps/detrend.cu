// Does what `unpack` does, but first takes off the mean of each frame's present samples. The mean
// stays in float64: rounded to float32, a large one would leave a spike.
#include "readers.cuh"
#include "step.h"

namespace
{

constexpr unsigned threads = 256;

// Returns `value` with zero for each number of a frame's pair that is missing or is padding.
__device__ float2 zero_absent(const unpacking &args, const signal_source &source, uint32_t frame,
                              uint32_t pair, float2 value)
{
    uint32_t start = pair_start(args, pair);
    if (start < args.taps * args.length)
        value = zero_missing(args, source, grid_offset(&args.grid, frame) + start, value);
    return zero_padding(args, start, value);
}

template <typename Reader>
__device__ float2 read_pair(const unpacking &args, const Reader &reader,
                            const signal_source &source, uint32_t frame, uint32_t pair)
{
    return reader.read(args, source,
                       args.first_sample + grid_offset(&args.grid, frame) + pair_start(args, pair));
}

// A task is one signal of one frame.
template <typename Reader>
__global__ void __launch_bounds__(group_block_threads)
    find_means(const GRID_CONSTANT unpacking args, const GRID_CONSTANT Reader reader,
               double2 *means)
{
    uint32_t frame = group_task() / args.n_signals,
             pairs = frame < args.n_frames ? args.taps * unpacking_pairs(args) : 0;
    signal_source source(args, group_task() % args.n_signals);
    double x = 0, y = 0, present = 0;
#pragma unroll 4
    for (uint32_t pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
        float2 value = zero_absent(args, source, frame, pair,
                                   read_pair(args, reader, source, frame, pair)),
               flags = zero_absent(args, source, frame, pair, make_float2(1, 1));
        x += value.x;
        y += value.y;
        present += flags.x + flags.y;
    }
    x = group_sum(x);
    y = group_sum(y);
    present = fmax(group_sum(present), 1.0);
    // The reader has given each odd real sample the signal's sign.
    double real_mean = (x + y * source.sign) / present;
    if (pairs && threadIdx.x == 0)
        means[group_task()] = args.layout.format.is_complex
                                  ? make_double2(2 * x / present, 2 * y / present)
                                  : make_double2(real_mean, real_mean * source.sign);
}

template <typename Reader>
__global__ void __launch_bounds__(threads)
    subtract_means(const GRID_CONSTANT unpacking args, const GRID_CONSTANT Reader reader,
                   const double2 *means)
{
    uint32_t pairs = unpacking_pairs(args), thread = blockIdx.x * threads + threadIdx.x;
    uint32_t task = thread / pairs, frame = task / args.n_signals;
    if (frame >= args.n_frames)
        return;
    signal_source source(args, task % args.n_signals);
    double2 mean = means[task];
    float2 sum = {};
    for (uint32_t pair = thread % pairs; pair < args.taps * pairs; pair += pairs) {
        float2 value = read_pair(args, reader, source, frame, pair);
        value = zero_absent(args, source, frame, pair,
                            make_float2((float)(value.x - mean.x), (float)(value.y - mean.y)));
        value = weigh(value, pair_weights(args.weights, args.layout.format.is_complex, pair));
        sum = make_float2(sum.x + value.x, sum.y + value.y);
    }
    args.frames[thread] = sum;
}

size_t scratch_bytes(const void *, const transform_shape *shape)
{
    return sizeof(double2) * shape->max_frames * shape->n_signals;
}

template <typename... Readers> cudaError_t load()
{
    return load_kernels(find_means<Readers>..., subtract_means<Readers>...);
}

int enqueue(void *, cuda_batch *batch, error *)
{
    const unpacking &args = batch->input;
    double2 *means = static_cast<double2 *>(batch->scratch);
    uint32_t tasks = args.n_frames * args.n_signals, pairs = unpacking_pairs(args);
    dim3 block = group_block((uint64_t)args.taps * pairs);
    with_reader(args, [&](auto reader) {
        find_means<<<group_blocks(tasks, block), block, 0, batch->stream>>>(args, reader, means);
        subtract_means<<<(tasks * pairs - 1) / threads + 1, threads, 0, batch->stream>>>(
            args, reader, means);
    });
    batch->has_frames = true;
    return 0;
}

} // namespace

const cuda_step cuda_step_detrend = {enqueue, scratch_bytes, load<ALL_READERS>};
