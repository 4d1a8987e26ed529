// The polyphase filter bank's front end: unpacks, weights and folds frames, ready for cuFFT.
//
// Frames that start `size` samples apart form a chain, and share all but one of their taps. A
// thread walks down one float's column of a chain, with its weights and unfinished sums in
// registers, and so reads each sample once.
#include "readers.cuh"

namespace
{

constexpr unsigned threads = 128;
// Longer walks reread fewer samples, and shorter ones make more threads.
constexpr unsigned walk_frames = 32;

struct walks {
    uint32_t chains; // frames from one of a chain to its next
    uint32_t count;  // over all chains
};

template <typename Reader, unsigned most_taps>
__global__ void __launch_bounds__(threads) filter(const __grid_constant__ unpacking job, walks all)
{
    uint32_t parts = job.layout.format.is_complex ? 2 : 1, floats = parts * job.size;
    uint64_t thread = (uint64_t)blockIdx.x * threads + threadIdx.x;
    uint32_t column = (uint32_t)(thread % floats), rest = (uint32_t)(thread / floats);
    uint32_t signal = rest % job.n_signals, walk = rest / job.n_signals;
    uint32_t frame = walk % all.chains + walk / all.chains * walk_frames * all.chains;
    if (walk >= all.count || frame >= job.n_frames)
        return;
    uint32_t n = column / parts, part = column % parts, unused = most_taps - job.taps;
    uint32_t steps = min(walk_frames, (job.n_frames - frame - 1) / all.chains + 1) + job.taps - 1;

    float weights[most_taps], sums[most_taps] = {};
    float sign = part && job.layout.conjugate ? -1.0F : 1.0F;
#pragma unroll
    for (unsigned tap = 0; tap < most_taps; tap++)
        weights[tap] = tap < unused ? 0 : sign * job.weights[(tap - unused) * job.size + n];

    uint2 place = job.signals[signal];
    const uint8_t *lane = job.timeline.memory + place.x * job.timeline.lane_bytes;
    float *out = reinterpret_cast<float *>(job.frames) +
                 ((size_t)frame * job.n_signals + signal) * floats + column;
    uint64_t offset = frame * job.hop + n;
#pragma unroll 4
    for (uint32_t step = 0; step < steps; step++, offset += job.size) {
        uint64_t index = sample_index(&job.layout, job.first_sample + offset, place.y);
        float x = Reader::read(job.layout.format, lane, job.timeline.lane_bytes - 1,
                               parts * index + (part ^ job.layout.swap_iq));
        x = is_missing(job, place.x, offset) ? 0 : x;
        // A weight of 0 is not enough for an unused tap: a NaN would reach frames that it is not
        // in.
#pragma unroll
        for (unsigned tap = most_taps; tap-- > 0;)
            if (tap >= unused)
                sums[tap] = fmaf(weights[tap], x, tap ? sums[tap - 1] : 0);
        if (step + 1 >= job.taps) {
            *out = sums[most_taps - 1];
            out += (size_t)all.chains * job.n_signals * floats;
        }
    }
}

template <typename Reader> void launch(const unpacking &job, cudaStream_t stream)
{
    walks all = {job.n_frames};
    if (job.size % job.hop == 0 && job.size / job.hop < job.n_frames)
        all.chains = (uint32_t)(job.size / job.hop);
    all.count = all.chains * ((job.n_frames - 1) / all.chains / walk_frames + 1);
    uint64_t total =
        (uint64_t)all.count * job.n_signals * job.size * (job.layout.format.is_complex ? 2 : 1);
    auto kernel = job.taps <= 4    ? filter<Reader, 4>
                  : job.taps <= 8  ? filter<Reader, 8>
                  : job.taps <= 16 ? filter<Reader, 16>
                                   : filter<Reader, 32>;
    kernel<<<(unsigned)((total - 1) / threads + 1), threads, 0, stream>>>(job, all);
}

template <typename... Readers> cudaError_t load()
{
    return load_kernels(filter<Readers, 4>..., filter<Readers, 8>..., filter<Readers, 16>...,
                        filter<Readers, 32>...);
}

} // namespace

void kernel_filter(const unpacking *job, cudaStream_t stream)
{
    with_reader(job->layout.format, [&](auto reader) { launch<decltype(reader)>(*job, stream); });
}

cudaError_t kernel_load_filter(void)
{
    return load<ALL_READERS>();
}
