// The polyphase filter bank's front end: unpacks, weights and folds frames, ready for cuFFT.
//
// Frames that start `size` samples apart form a chain, in which neighbours share all but one of
// their taps. A chain is divided into strips of up to `strip_frames` frames. Each thread computes
// the same float (its column) of every frame in one strip, with its weights and unfinished sums in
// registers, and so reads each sample once.
#include "readers.cuh"

namespace
{

constexpr unsigned threads = 128;
// Longer strips reread fewer samples, and shorter ones give more threads.
constexpr unsigned strip_frames = 32;

struct strips {
    uint32_t chains; // number of chains, which is also the frame step within a chain
    uint32_t count;  // number of strips over all chains
};

template <typename Reader, unsigned max_taps>
__global__ void __launch_bounds__(threads) filter(const GRID_CONSTANT unpacking args, strips all)
{
    uint32_t parts = args.layout.format.is_complex ? 2 : 1, floats = parts * args.size;
    uint64_t thread = (uint64_t)blockIdx.x * threads + threadIdx.x;
    uint32_t column = (uint32_t)(thread % floats), rest = (uint32_t)(thread / floats);
    uint32_t signal = rest % args.n_signals, strip = rest / args.n_signals;
    uint32_t frame = strip % all.chains + strip / all.chains * strip_frames * all.chains;
    if (strip >= all.count || frame >= args.n_frames)
        return;
    uint32_t n = column / parts, part = column % parts, unused = max_taps - args.taps;
    uint32_t steps =
        min(strip_frames, (args.n_frames - frame - 1) / all.chains + 1) + args.taps - 1;

    float weights[max_taps], sums[max_taps] = {};
    float sign = part && args.layout.conjugate ? -1.0F : 1.0F;
#pragma unroll
    for (unsigned tap = 0; tap < max_taps; tap++)
        weights[tap] = tap < unused ? 0 : sign * args.weights[(tap - unused) * args.size + n];

    uint2 source = args.signals[signal];
    const uint8_t *substream =
        args.sample_ring.memory + source.x * args.sample_ring.substream_bytes;
    float *out = reinterpret_cast<float *>(args.frames) +
                 ((size_t)frame * args.n_signals + signal) * floats + column;
    uint64_t offset = frame * args.hop + n;
#pragma unroll 4
    for (uint32_t step = 0; step < steps; step++, offset += args.size) {
        uint64_t index = sample_index(&args.layout, args.first_sample + offset, source.y);
        float x = Reader::read(args.layout.format, substream, args.sample_ring.substream_bytes - 1,
                               parts * index + (part ^ args.layout.swap_iq));
        x = is_missing(args, source.x, offset) ? 0 : x;
        // Skip unused taps: even with a weight of 0, a NaN sample would spread to frames that do
        // not contain it.
#pragma unroll
        for (unsigned tap = max_taps; tap-- > 0;)
            if (tap >= unused)
                sums[tap] = fmaf(weights[tap], x, tap ? sums[tap - 1] : 0);
        if (step + 1 >= args.taps) {
            *out = sums[max_taps - 1];
            out += (size_t)all.chains * args.n_signals * floats;
        }
    }
}

template <typename Reader> void launch(const unpacking &args, cudaStream_t stream)
{
    strips all = {args.n_frames};
    if (args.size % args.hop == 0 && args.size / args.hop < args.n_frames)
        all.chains = (uint32_t)(args.size / args.hop);
    all.count = all.chains * ((args.n_frames - 1) / all.chains / strip_frames + 1);
    uint64_t total =
        (uint64_t)all.count * args.n_signals * args.size * (args.layout.format.is_complex ? 2 : 1);
    auto kernel = args.taps <= 4    ? filter<Reader, 4>
                  : args.taps <= 8  ? filter<Reader, 8>
                  : args.taps <= 16 ? filter<Reader, 16>
                                    : filter<Reader, 32>;
    kernel<<<(unsigned)((total - 1) / threads + 1), threads, 0, stream>>>(args, all);
}

template <typename... Readers> cudaError_t load()
{
    return load_kernels(filter<Readers, 4>..., filter<Readers, 8>..., filter<Readers, 16>...,
                        filter<Readers, 32>...);
}

} // namespace

void kernel_filter(const unpacking *args, cudaStream_t stream)
{
    with_reader(args->layout.format, [&](auto reader) { launch<decltype(reader)>(*args, stream); });
}

cudaError_t kernel_load_filter(void)
{
    return load<ALL_READERS>();
}
