// The polyphase filter bank's front end: unpacks, weights and folds frames into floats.
//
// Frames that start `size` samples apart form a chain, in which neighbours share all but one of
// their taps. A chain is divided into strips. Each thread computes the same pair of every frame in
// one strip, with its weights and unfinished sums in registers, and so reads each sample once. That
// is why this is no part of the fused kernel: a block that holds a whole frame would have to read
// the weights of all taps again for each frame, which is more traffic than the floats cost.
#include "readers.cuh"

namespace
{

constexpr unsigned threads = 128;
// Longer strips reread fewer samples, and shorter ones give more threads.
constexpr unsigned min_strip_frames = 16, max_strip_frames = 128, enough_threads = 1 << 17;
constexpr unsigned steps_at_once = 4;

struct strips {
    uint32_t chains; // number of chains, which is also the frame step within a chain
    uint32_t frames; // in a strip
    uint32_t count;  // number of strips over all chains
};

template <typename Reader, unsigned max_taps>
__global__ void __launch_bounds__(threads)
    filter(const GRID_CONSTANT unpacking args, const GRID_CONSTANT Reader reader, strips all)
{
    bool is_complex = args.layout.format.is_complex;
    uint32_t pairs = unpacking_pairs(args), thread = blockIdx.x * threads + threadIdx.x;
    uint32_t pair = thread % pairs, signal = thread / pairs % args.n_signals,
             strip = thread / pairs / args.n_signals;
    uint32_t frame = strip % all.chains + strip / all.chains * all.frames * all.chains;
    if (strip >= all.count || frame >= args.n_frames)
        return;
    uint32_t unused = max_taps - args.taps;
    uint32_t steps = min(all.frames, (args.n_frames - frame - 1) / all.chains + 1) + args.taps - 1;

    float2 weights[max_taps], sums[max_taps] = {};
#pragma unroll
    for (unsigned tap = 0; tap < max_taps; tap++)
        weights[tap] = tap < unused
                           ? make_float2(0, 0)
                           : pair_weights(args.weights, is_complex, (tap - unused) * pairs + pair);

    signal_source source(args, signal);
    float2 *out = args.frames + ((size_t)frame * args.n_signals + signal) * pairs + pair;
    uint64_t first = grid_offset(&args.grid, frame) + pair_start(args, pair);
    for (uint32_t step = 0; step < steps; step += steps_at_once) {
        float2 x[steps_at_once];
#pragma unroll
        for (unsigned i = 0; i < steps_at_once; i++) {
            uint64_t offset = first + (uint64_t)min(step + i, steps - 1) * args.size;
            x[i] = zero_missing(args, source, offset,
                                reader.read(args, source, args.first_sample + offset));
        }
#pragma unroll
        for (unsigned i = 0; i < steps_at_once; i++) {
            // Even with a weight of 0, a NaN would spread to frames that do not contain it.
#pragma unroll
            for (unsigned tap = max_taps; tap-- > 0;)
                if (!Reader::may_be_nan || tap >= unused)
                    sums[tap] =
                        make_float2(fmaf(weights[tap].x, x[i].x, tap ? sums[tap - 1].x : 0),
                                    fmaf(weights[tap].y, x[i].y, tap ? sums[tap - 1].y : 0));
            if (step + i + 1 >= args.taps && step + i < steps) {
                *out = sums[max_taps - 1];
                out += (size_t)all.chains * args.n_signals * pairs;
            }
        }
    }
}

strips divide(const unpacking &args)
{
    strips all = {args.n_frames};
    int64_t hop = args.grid.hop;
    if (!args.grid.record_frames && args.size % hop == 0 && args.size / hop < args.n_frames)
        all.chains = (uint32_t)(args.size / hop);
    uint32_t chain_frames = (args.n_frames - 1) / all.chains + 1;
    uint32_t most = args.n_frames * args.n_signals * unpacking_pairs(args) / enough_threads;
    most = max(min_strip_frames, min(most, max_strip_frames));
    uint32_t per_chain = (chain_frames - 1) / most + 1;
    all.frames = (chain_frames - 1) / per_chain + 1;
    all.count = all.chains * per_chain;
    return all;
}

template <typename Reader> void launch(const unpacking &args, Reader reader, cudaStream_t stream)
{
    strips all = divide(args);
    uint32_t total = all.count * args.n_signals * unpacking_pairs(args);
    auto kernel = args.taps <= 4    ? filter<Reader, 4>
                  : args.taps <= 8  ? filter<Reader, 8>
                  : args.taps <= 16 ? filter<Reader, 16>
                                    : filter<Reader, 32>;
    kernel<<<(total - 1) / threads + 1, threads, 0, stream>>>(args, reader, all);
}

template <typename... Readers> cudaError_t load()
{
    return load_kernels(filter<Readers, 4>..., filter<Readers, 8>..., filter<Readers, 16>...,
                        filter<Readers, 32>...);
}

} // namespace

void kernel_filter(const unpacking *args, cudaStream_t stream)
{
    with_reader(*args, [&](auto reader) { launch(*args, reader, stream); });
}

cudaError_t kernel_load_filter(void)
{
    return load<ALL_READERS>();
}
