// complex: each frame's spectrum as it is, moved into its row.
#include "kernels.h"

namespace
{

constexpr unsigned threads = 256;

__global__ void fill_rows(const __grid_constant__ reduction work, const float2 *spectra)
{
    uint32_t elements = work.n_signals * work.bins, index = blockIdx.x * threads + threadIdx.x;
    uint32_t row = index / elements;
    if (row < work.n_rows)
        reinterpret_cast<float2 *>(reduction_row(&work, row))[index - row * elements] =
            spectra[index];
}

void reduce(const reduction *work, const reduction_buffers *buffers, cudaStream_t stream)
{
    uint32_t total = work->n_rows * work->n_signals * work->bins;
    if (work->values && total)
        fill_rows<<<(total - 1) / threads + 1, threads, 0, stream>>>(*work, buffers->spectra);
}

cudaError_t load()
{
    return load_kernels(fill_rows);
}

} // namespace

const cuda_product cuda_complex = {0, reduce, load};
