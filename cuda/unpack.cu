// Reads frames out of the sample ring as windowed floats, ready for cuFFT.
#include "readers.cuh"

namespace
{

constexpr unsigned threads = 256;
constexpr unsigned pairs_per_thread = 4;

// A pair is one complex sample, or two real ones.
template <typename Reader, bool is_complex>
__device__ float2 unpack_pair(const unpacking &args, uint32_t pair)
{
    uint32_t pairs = is_complex ? args.size : args.size / 2, transform = pair / pairs;
    uint32_t n = (pair - transform * pairs) * (is_complex ? 1 : 2),
             frame = transform / args.n_signals;
    uint2 signal = args.signals[transform - frame * args.n_signals];
    const uint8_t *substream =
        args.sample_ring.memory + signal.x * args.sample_ring.substream_bytes;
    uint64_t mask = args.sample_ring.substream_bytes - 1, offset = frame * args.hop + n;
    uint64_t index = sample_index(&args.layout, args.first_sample + offset, signal.y);

    uint64_t first = is_complex ? 2 * index + args.layout.swap_iq : index;
    uint64_t second = is_complex
                          ? first ^ 1
                          : sample_index(&args.layout, args.first_sample + offset + 1, signal.y);
    float x = Reader::read(args.layout.format, substream, mask, first) * args.weights[n];
    float y =
        Reader::read(args.layout.format, substream, mask, second) * args.weights[n + !is_complex];
    if (is_complex && args.layout.conjugate)
        y = -y;
    return make_float2(is_missing(args, signal.x, offset) ? 0 : x,
                       is_missing(args, signal.x, offset + !is_complex) ? 0 : y);
}

template <typename Reader, bool is_complex>
__global__ void __launch_bounds__(threads)
    unpack(const GRID_CONSTANT unpacking args, uint32_t total)
{
    uint32_t first = blockIdx.x * threads * pairs_per_thread + threadIdx.x;
    float2 values[pairs_per_thread];
    // All loads are issued before the first store.
#pragma unroll
    for (unsigned i = 0; i < pairs_per_thread; i++)
        values[i] = unpack_pair<Reader, is_complex>(args, min(first + i * threads, total - 1));
#pragma unroll
    for (unsigned i = 0; i < pairs_per_thread; i++)
        if (first + i * threads < total)
            args.frames[first + i * threads] = values[i];
}

template <typename Reader> void launch(const unpacking &args, cudaStream_t stream)
{
    bool is_complex = args.layout.format.is_complex;
    uint32_t total = args.n_frames * args.n_signals * (is_complex ? args.size : args.size / 2);
    unsigned blocks = (total - 1) / (threads * pairs_per_thread) + 1;
    if (is_complex)
        unpack<Reader, true><<<blocks, threads, 0, stream>>>(args, total);
    else
        unpack<Reader, false><<<blocks, threads, 0, stream>>>(args, total);
}

template <typename... Readers> cudaError_t load()
{
    return load_kernels(unpack<Readers, true>..., unpack<Readers, false>...);
}

} // namespace

void kernel_unpack(const unpacking *args, cudaStream_t stream)
{
    with_reader(args->layout.format, [&](auto reader) { launch<decltype(reader)>(*args, stream); });
}

cudaError_t kernel_load_unpack(void)
{
    return load<ALL_READERS>();
}
