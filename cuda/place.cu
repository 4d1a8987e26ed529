// Copies payloads from a block, where they lie in order of arrival, to their positions in the
// sample ring.
#include "kernels.h"

namespace
{

constexpr unsigned threads = 256;
constexpr unsigned tile_bytes = 8192;

struct run_table {
    device_run runs[RUNS_PER_LAUNCH];
    uint32_t first_tile[RUNS_PER_LAUNCH + 1];
    uint32_t n_runs;
};

__host__ __device__ uint32_t tiles_per_payload(const device_run &run)
{
    return (uint32_t)(((uint64_t)run.bits + 8 * tile_bytes - 1) / (8 * tile_bytes));
}

// Source and target are aligned differently, and in host memory only wide, aligned reads are fast.
// So the tile goes through shared memory, where it can be shifted.
__device__ void copy_bytes(const uint8_t *source, unsigned bytes, uint8_t *substream, uint64_t at,
                           uint64_t mask)
{
    __shared__ uint4 tile[tile_bytes / 16 + 2];
    unsigned skew = (uintptr_t)source % 16;
    const uint4 *aligned = reinterpret_cast<const uint4 *>(source - skew);
    for (unsigned i = threadIdx.x; 16 * i < skew + bytes; i += threads)
        tile[i] = aligned[i];
    __syncthreads();

    const uint8_t *tile_chars = reinterpret_cast<const uint8_t *>(tile);
    const uint32_t *tile_words = reinterpret_cast<const uint32_t *>(tile);
    unsigned head = min(bytes, (unsigned)(-at % 4)), words = (bytes - head) / 4;
    unsigned first = (skew + head) / 4, shift = 8 * ((skew + head) % 4);
    for (unsigned i = threadIdx.x; i < words; i += threads) {
        uint32_t high = shift ? tile_words[first + i + 1] : 0;
        *reinterpret_cast<uint32_t *>(substream + ((at + head + 4 * i) & mask)) =
            __funnelshift_r(tile_words[first + i], high, shift);
    }
    unsigned edge = threadIdx.x < head ? threadIdx.x : threadIdx.x + 4 * words;
    if (edge < bytes)
        substream[(at + edge) & mask] = tile_chars[skew + edge];
}

// Copies a payload that begins or ends inside a byte. It uses atomics, because the neighbouring
// payload may be writing the same byte.
__device__ void splice_bits(const uint8_t *source, uint32_t bits, int64_t position, bool big_endian,
                            uint8_t *substream, uint64_t mask)
{
    for (int64_t byte = position / 8 + threadIdx.x; 8 * byte < position + bits; byte += threads) {
        uint8_t covered;
        uint32_t value = sample_splice(source, bits, position, big_endian, byte, &covered);
        uint32_t *word = reinterpret_cast<uint32_t *>(substream + (byte & mask & ~UINT64_C(3)));
        unsigned shift = 8 * (byte % 4);
        atomicAnd(word, ~((uint32_t)covered << shift));
        atomicOr(word, value << shift);
    }
}

__global__ void __launch_bounds__(threads)
    place(sample_buffer sample_ring, const GRID_CONSTANT run_table table, bool big_endian)
{
    unsigned index = 0;
    for (unsigned step = 64; step; step /= 2)
        if (index + step < table.n_runs && table.first_tile[index + step] <= blockIdx.x)
            index += step;
    const device_run &run = table.runs[index];
    uint32_t tile = blockIdx.x - table.first_tile[index], per_payload = tiles_per_payload(run);
    uint64_t payload = tile / per_payload, offset = (uint64_t)(tile % per_payload) * tile_bytes;

    const uint8_t *source = run.source + payload * run.stride + offset;
    int64_t position = run.position + (int64_t)(payload * run.bits + 8 * offset);
    uint32_t bits = (uint32_t)min((uint64_t)8 * tile_bytes, run.bits - 8 * offset);
    uint8_t *substream = sample_ring.memory + run.substream * sample_ring.substream_bytes;
    if (position % 8 == 0 && bits % 8 == 0)
        copy_bytes(source, bits / 8, substream, position / 8, sample_ring.substream_bytes - 1);
    else
        splice_bits(source, bits, position, big_endian, substream, sample_ring.substream_bytes - 1);
}

// The grid's y index selects a run. `count` may lie in host memory, so a block adds to it once at
// most.
__global__ void __launch_bounds__(group_block_threads)
    count_non_finite(sample_buffer sample_ring, const GRID_CONSTANT sample_layout layout,
                     const engine_signal *signals, uint32_t n_signals,
                     const GRID_CONSTANT run_table table, unsigned long long *count)
{
    const device_run &run = table.runs[blockIdx.y];
    const uint8_t *substream = sample_ring.memory + run.substream * sample_ring.substream_bytes;
    uint32_t found = 0;
    uint64_t end = sample_count_before(&layout, run.position + (uint64_t)run.count * run.bits);
    for (uint64_t index =
             sample_count_before(&layout, run.position) + blockIdx.x * blockDim.x + threadIdx.x;
         index < end; index += gridDim.x * blockDim.x)
        found += !sample_is_finite(&layout, substream, sample_ring.substream_bytes - 1, index) &&
                 (!signals || signals_include(signals, n_signals, &layout, run.substream, index));
    if (!__syncthreads_or(found))
        return;
    found = group_sum(found);
    if (threadIdx.x == 0)
        atomicAdd(count, found);
}

} // namespace

void kernel_place(sample_buffer sample_ring, const device_run *runs, unsigned n_runs,
                  bool big_endian, cudaStream_t stream)
{
    run_table table = {};
    table.n_runs = n_runs;
    for (unsigned i = 0; i < n_runs; i++) {
        table.runs[i] = runs[i];
        table.first_tile[i + 1] = table.first_tile[i] + runs[i].count * tiles_per_payload(runs[i]);
    }
    place<<<table.first_tile[n_runs], threads, 0, stream>>>(sample_ring, table, big_endian);
}

void kernel_count_non_finite(sample_buffer sample_ring, sample_layout layout,
                             const engine_signal *signals, uint32_t n_signals,
                             const device_run *runs, unsigned n_runs, unsigned long long *count,
                             cudaStream_t stream)
{
    run_table table = {};
    uint64_t longest_bits = 0;
    for (unsigned i = 0; i < n_runs; i++) {
        table.runs[i] = runs[i];
        longest_bits = MAX(longest_bits, (uint64_t)runs[i].count * runs[i].bits);
    }
    dim3 grid((unsigned)MIN(longest_bits / 256 / group_block_threads + 1, 512), n_runs);
    count_non_finite<<<grid, group_block_threads, 0, stream>>>(sample_ring, layout, signals,
                                                               n_signals, table, count);
}

cudaError_t kernel_load_place(void)
{
    return load_kernels(place, count_non_finite);
}
