// Writes the product iq, by the arithmetic of engine/iq.h.
#include "readers.cuh"

#include "engine/iq.h"

namespace
{

constexpr unsigned threads = 256;

template <typename Code> __device__ void store_as(uint8_t *out, uint2 codes, bool is_complex)
{
    struct __align__(2 * sizeof(Code)) pair
    {
        Code first, second;
    };
    if (is_complex)
        *reinterpret_cast<pair *>(out) = {static_cast<Code>(codes.x), static_cast<Code>(codes.y)};
    else
        *reinterpret_cast<Code *>(out) = static_cast<Code>(codes.x);
}

__device__ void store(const format &format, uint8_t *out, uint2 codes)
{
    if (format.bits == 8)
        store_as<uint8_t>(out, codes, format.is_complex);
    else if (format.bits == 16)
        store_as<uint16_t>(out, codes, format.is_complex);
    else
        store_as<uint32_t>(out, codes, format.is_complex);
}

// A warp takes a group of 32 samples of one signal, so that a ballot gives their flags.
template <typename Reader>
__global__ void __launch_bounds__(threads)
    write_iq(const GRID_CONSTANT reduction work, const GRID_CONSTANT unpacking input,
             const GRID_CONSTANT Reader reader, uint32_t groups)
{
    const row_layout &layout = work.layout;
    uint32_t warp = blockIdx.x * (threads / 32) + threadIdx.x / 32, group = warp % groups,
             signal = warp / groups % work.n_signals, row = warp / groups / work.n_signals;
    if (row >= iq_rows(&work))
        return;
    bool is_bare = layout.packing != PACKING_ROWS;
    uint32_t n = 32 * group + threadIdx.x % 32;
    bool is_inside = n < iq_row_samples(&work),
         is_taken = is_inside && (is_bare || n < input.length);
    uint64_t offset = grid_offset(&input.grid, row) + n;
    bool is_missing = is_taken && input.mask &&
                      input.mask[signal * input.mask_words + offset / 32] >> offset % 32 & 1;

    signal_source source(input, signal);
    source.sign = work.rights_iq ? source.sign : 1;
    float2 value = is_taken && !is_missing ? reader.read(input, source, input.first_sample + offset)
                                           : make_float2(0, 0);
    uint32_t clipped[2] = {};
    uint2 codes = {iq_encode(layout.iq_format, work.gain * value.x, &clipped[0]), 0};
    if (layout.iq_format.is_complex)
        codes.y = iq_encode(layout.iq_format, work.gain * value.y, &clipped[1]);
    if (is_inside)
        store(layout.iq_format, iq_sample(&work, row, signal, n), codes);

    const sample_flags flags = {
        __ballot_sync(UINT32_MAX, is_missing),
        {__ballot_sync(UINT32_MAX, clipped[0]), __ballot_sync(UINT32_MAX, clipped[1])}};
    if (threadIdx.x % 32)
        return;
    if (is_bare)
        iq_flags(&work, signal)[group] = flags;
    else if (flags.clipped[0] | flags.clipped[1])
        atomicAdd(static_cast<uint32_t *>(reduction_field(&work, row, layout.clipped_at)) + signal,
                  __popc(flags.clipped[0]) + __popc(flags.clipped[1]));
}

template <typename... Readers> cudaError_t load()
{
    return load_kernels(write_iq<Readers>...);
}

} // namespace

void kernel_iq(const reduction *work, const unpacking *input, cudaStream_t stream)
{
    uint32_t groups = (uint32_t)row_flag_groups(iq_row_samples(work)),
             warps = iq_rows(work) * work->n_signals * groups;
    with_reader(*input, [&](auto reader) {
        write_iq<<<(warps - 1) / (threads / 32) + 1, threads, 0, stream>>>(*work, *input, reader,
                                                                           groups);
    });
}

cudaError_t kernel_load_iq(void)
{
    return load<ALL_READERS>();
}
