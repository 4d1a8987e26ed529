// Unpacks, windows, transforms and sums frames in one kernel, so that no float reaches GPU memory.
//
// A group of threads works through a chunk of one signal's frames. Where the samples are not plain
// integers, or need a mask, padding or a filter bank, it starts from another kernel's floats. Where
// a batch wants more than one sum of power, it ends with the spectra.
#include "block_fft.cuh"
#include "readers.cuh"

namespace
{

#define EACH_SIZE(DO) DO(256) DO(512) DO(1024) DO(2048) DO(4096) DO(8192)

// With 128 registers each, this many threads fit on a multiprocessor.
constexpr unsigned resident_threads = 512;
// A batch is divided so that about this many points are under way at once.
constexpr unsigned parallel_points = 1 << 20;
constexpr unsigned max_chunk_frames = 64;

constexpr __host__ __device__ unsigned block_threads(unsigned points)
{
    return points < 128 * thread_points ? 128 : points / thread_points;
}

template <unsigned points>
constexpr size_t
    shared_bytes = sizeof(float2) * block_fft<points>::shared_points *(block_threads(points) /
                                                                       block_fft<points>::threads);

struct fusion {
    unpacking input;
    packed_reader reader;
    bool reads_floats;
    // Its parts are divided into `chunks` chunks.
    reduction work;
    uint32_t chunks, chunk_frames;
    float2 *spectra;  // [frame][signal][bin], if there are no partials
    double *partials; // [part][chunk][signal][bin of the band]
};

template <unsigned threads>
__device__ void read_frame(const fusion &args, uint32_t signal, uint32_t frame, unsigned thread,
                           float2 (&values)[thread_points])
{
    const unpacking &input = args.input;
    if (args.reads_floats) {
        const float2 *in =
            input.frames + ((size_t)frame * input.n_signals + signal) * threads * thread_points;
#pragma unroll
        for (unsigned j = 0; j < thread_points; j++)
            values[j] = in[thread + j * threads];
        return;
    }
    // A thread's pairs lie whole words apart, since a pair has an even number of bits.
    static_assert(threads % 16 == 0);
    bool is_complex = input.layout.format.is_complex;
    const packed_reader &reader = args.reader;
    signal_source source(input, signal);
    uint32_t pair_samples = is_complex ? 1 : 2,
             step = threads / 16 * (pair_samples * reader.stride_bits / 2);
    uint64_t bit = reader.bit_of(source, input.first_sample + grid_offset(&input.grid, frame) +
                                             thread * pair_samples);
#pragma unroll
    for (unsigned j = 0; j < thread_points; j++)
        values[j] =
            reader.decode(source, reader.load(source, (uint32_t)(bit / 32) + j * step, bit % 32));
    reader.widen(values);
    auto apply_window = [&](bool has_one_weight) {
#pragma unroll
        for (unsigned j = 0; j < thread_points; j++)
            values[j] =
                weigh(values[j], pair_weights(input.weights, has_one_weight, thread + j * threads));
    };
    // One branch is cheaper than one for each pair.
    if (is_complex)
        apply_window(true);
    else
        apply_window(false);
}

// Calls `use` with each of the thread's slots and the bin that it holds. The last slot is for the
// one bin more that real samples have.
template <unsigned points, typename Use>
__device__ void for_each_bin(const block_fft<points> &fft, bool is_complex, Use use)
{
    if (is_complex) {
#pragma unroll
        for (unsigned j = 0; j < thread_points; j++)
            use(j, fft.thread + j * fft.threads);
        return;
    }
#pragma unroll
    for (unsigned j = 0; j < thread_points; j++)
        use(j, fft.real_bin(j));
    if (fft.thread == 0)
        use(thread_points, points / 2);
}

template <unsigned points>
__global__ void __launch_bounds__(block_threads(points), resident_threads / block_threads(points))
    fused(const GRID_CONSTANT fusion args)
{
    using transform = block_fft<points>;
    extern __shared__ float2 shared[];
    const transform fft(shared + threadIdx.x / transform::threads * transform::shared_points,
                        threadIdx.x % transform::threads);
    const reduction &work = args.work;
    bool is_complex = args.input.layout.format.is_complex;
    uint32_t group = (blockIdx.x * block_threads(points) + threadIdx.x) / transform::threads;
    uint32_t signal = group % work.n_signals, chunk = group / work.n_signals,
             part = chunk / args.chunks;
    uint32_t frame = reduction_part_begin(&work, part) + chunk % args.chunks * args.chunk_frames,
             end = min(frame + args.chunk_frames, reduction_part_begin(&work, part + 1));

    double sums[thread_points + 1] = {};
    // A group that is done keeps the others company at their barriers.
    for (; __syncthreads_or(frame < end); frame++) {
        float2 values[thread_points] = {}, middle = {};
        if (frame < end)
            read_frame<transform::threads>(args, signal, frame, fft.thread, values);
        fft.transform(values);
        if (!is_complex)
            middle = fft.separate_real(values);
        if (frame >= end)
            continue;
        auto value = [&](unsigned j) {
            return j < thread_points ? values[j % thread_points] : middle;
        };
        if (!args.partials) {
            float2 *out = args.spectra + ((size_t)frame * work.n_signals + signal) * work.all_bins;
            for_each_bin(fft, is_complex, [&](unsigned j, uint32_t bin) { out[bin] = value(j); });
        } else if (float weight = reduction_frame_weight(&work, frame, signal, 0); weight != 0) {
#pragma unroll
            for (unsigned j = 0; j <= thread_points; j++)
                sums[j] += weighted_power(value(j), weight);
        }
    }
    if (!args.partials || part >= work.n_parts)
        return;
    double *out = args.partials + (size_t)group * work.bins;
    for_each_bin(fft, is_complex, [&](unsigned j, uint32_t bin) {
        if (bin - work.first_bin < work.bins)
            out[bin - work.first_bin] = sums[j];
    });
}

template <unsigned points> void launch(const fusion &args, cudaStream_t stream)
{
    uint32_t total =
        args.work.n_parts * args.chunks * args.work.n_signals * block_fft<points>::threads;
    fused<points><<<(total - 1) / block_threads(points) + 1, block_threads(points),
                    shared_bytes<points>, stream>>>(args);
}

// Divides each part of the work into equal chunks, of at least `min_frames` unless it is shorter.
fusion divide(const unpacking &input, bool has_frames, const reduction &work, uint32_t min_frames)
{
    fusion args = {input, packed_reader(input)};
    args.reads_floats = has_frames;
    args.work = work;
    uint32_t longest = work.average < work.n_frames ? (uint32_t)work.average : work.n_frames;
    uint32_t most = work.n_frames * work.n_signals * unpacking_pairs(input) / parallel_points;
    args.chunks = (longest - 1) / max(min_frames, min(most, max_chunk_frames)) + 1;
    args.chunk_frames = (longest - 1) / args.chunks + 1;
    return args;
}

void run(const fusion &args, cudaStream_t stream)
{
#define LAUNCH(points)                                                                             \
    if (unpacking_pairs(args.input) == points)                                                     \
        launch<points>(args, stream);
    EACH_SIZE(LAUNCH)
}

template <unsigned points> bool load()
{
    // Older GPUs lack the shared memory for the largest size.
    bool fits = cudaFuncSetAttribute(fused<points>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     shared_bytes<points>) == cudaSuccess;
    return load_kernels(fused<points>) == cudaSuccess && fits;
}

} // namespace

bool kernel_load_fused(uint32_t size, bool is_complex)
{
#define LOAD(points)                                                                               \
    if (size == (is_complex ? points : 2 * points))                                                \
        return load<points>();
    EACH_SIZE(LOAD)
    return false;
}

bool kernel_fused_unpacks(const unpacking *input)
{
    return input->taps == 1 && input->length == input->size && !input->mask &&
           packed_reader::can_read(*input);
}

void kernel_fused_spectra(const unpacking *input, bool has_frames, float2 *spectra,
                          cudaStream_t stream)
{
    reduction all = {};
    all.average = all.n_frames = input->n_frames;
    all.n_signals = input->n_signals;
    all.n_channels = 1;
    all.all_bins = unpacking_pairs(*input) + !input->layout.format.is_complex;
    all.n_parts = 1;
    fusion args = divide(*input, has_frames, all, 1);
    args.spectra = spectra;
    run(args, stream);
}

bool kernel_fused_power(const unpacking *input, bool has_frames, const reduction *work,
                        reduction_buffers *buffers, cudaStream_t stream)
{
    // Shorter sums would take as much memory traffic as the spectra.
    if (work->average < FUSED_MIN_FRAMES)
        return false;
    fusion args = divide(*input, has_frames, *work, FUSED_MIN_FRAMES);
    if ((size_t)work->n_parts * args.chunks * work->n_signals * work->bins > buffers->max_partials)
        return false;
    args.partials = buffers->partials;
    buffers->summed_chunks = args.chunks;
    run(args, stream);
    return true;
}
