// Finds a batch's missing samples, and each frame's weight. Integers with no gap need no work.
#include "readers.cuh"
#include "step.h"

#include "engine/validity.h"

namespace
{

constexpr unsigned threads = 256;

// Gaps travel as kernel arguments, since a small copy would queue behind the large ones.
struct gap_table {
    static constexpr unsigned capacity = 240;
    gap gaps[capacity];
};

// Writes every word of the mask, with `blocks` blocks for each signal.
__global__ void __launch_bounds__(threads)
    mark_non_finite(const GRID_CONSTANT unpacking args, uint32_t span, uint32_t blocks,
                    uint32_t *mask)
{
    uint32_t offset = blockIdx.x % blocks * threads + threadIdx.x;
    signal_source source(args, blockIdx.x / blocks);
    bool is_missing =
        offset < span &&
        !sample_is_finite(
            &args.layout, source.substream, args.sample_ring.substream_bytes - 1,
            sample_index(&args.layout, args.first_sample + offset, source.interleave_index));
    uint32_t bits = __ballot_sync(UINT32_MAX, is_missing);
    if (offset % 32 == 0 && offset < span)
        mask[source.signal * args.mask_words + offset / 32] = bits;
}

__global__ void __launch_bounds__(threads)
    mark_gaps(const GRID_CONSTANT gap_table table, uint32_t *mask, size_t mask_words)
{
    const gap &own = table.gaps[blockIdx.x];
    uint32_t words = (own.end - 1) / 32 + 1 - own.begin / 32;
    for (uint32_t at = threadIdx.x; at < words * own.n_signals; at += threads) {
        uint32_t word = own.begin / 32 + at % words;
        atomicOr(mask + (own.signal + at / words) * mask_words + word,
                 validity_word_bits(word, own.begin, own.end));
    }
}

// A task is one signal of one frame.
__global__ void __launch_bounds__(group_block_threads)
    weigh_frames(const GRID_CONSTANT unpacking args, const uint32_t *mask, double allowed,
                 double window_energy, float *frame_weights)
{
    uint32_t frame = group_task() / args.n_signals;
    mask_share share = {0, 0, threadIdx.x, blockDim.x};
    if (frame < args.n_frames) {
        share.begin = (uint32_t)grid_offset(&args.grid, frame);
        share.end = share.begin + args.taps * args.length;
    }
    mask += group_task() % args.n_signals * args.mask_words;
    uint32_t missing = group_sum(validity_count_missing(mask, share));
    double lost =
        missing && missing <= allowed ? validity_lost_energy(mask, share, args.weights, 1) : 0;
    lost = allowed > 0 ? group_sum(lost) : 0;
    if (frame < args.n_frames && threadIdx.x == 0)
        frame_weights[group_task()] = !missing            ? 1
                                      : missing > allowed ? 0
                                                          : validity_weight(window_energy, lost);
}

// A real frame of odd length is read in pairs, so the mask has a bit for one sample more.
uint32_t mask_bits(const transform_shape *shape, int64_t last_frame_offset)
{
    return (uint32_t)(last_frame_offset + shape_span(shape) + shape->length % 2);
}

// The weights come first, and then the mask.
size_t scratch_bytes(const void *, const transform_shape *shape)
{
    return sizeof(uint32_t) * shape->n_signals *
           (shape->max_frames +
            mask_bits(shape, grid_reach(shape->grid, shape->max_frames - 1)) / 32 + 1);
}

cudaError_t load()
{
    return load_kernels(mark_non_finite, mark_gaps, weigh_frames);
}

int enqueue(void *, cuda_batch *batch, error *)
{
    unpacking &args = batch->input;
    const transform_shape *shape = batch->shape;
    bool is_float = args.layout.format.kind == NUMBER_FLOAT;
    if (!is_float && !batch->n_gaps)
        return 0;
    uint32_t tasks = args.n_frames * args.n_signals,
             span = mask_bits(shape, grid_offset(&args.grid, args.n_frames - 1));
    float *frame_weights = static_cast<float *>(batch->scratch);
    uint32_t *mask = static_cast<uint32_t *>(batch->scratch) + tasks;
    args.mask_words = ((size_t)span + 31) / 32;
    uint32_t blocks = (span - 1) / threads + 1;
    if (is_float)
        mark_non_finite<<<blocks * args.n_signals, threads, 0, batch->stream>>>(args, span, blocks,
                                                                                mask);
    else
        cudaMemsetAsync(mask, 0, sizeof(*mask) * args.n_signals * args.mask_words, batch->stream);
    for (size_t done = 0; done < batch->n_gaps; done += gap_table::capacity) {
        gap_table table = {};
        unsigned count = (unsigned)MIN(batch->n_gaps - done, gap_table::capacity);
        memcpy(table.gaps, batch->gaps + done, count * sizeof(gap));
        mark_gaps<<<count, threads, 0, batch->stream>>>(table, mask, args.mask_words);
    }
    args.mask = batch->uses_lossy_frames ? mask : nullptr;
    if (shape->fft->is_bare)
        return 0;

    dim3 block = group_block((uint64_t)shape_span(shape) / 8);
    weigh_frames<<<group_blocks(tasks, block), block, 0, batch->stream>>>(
        args, mask, (double)shape->fft->max_missing * (double)shape_span(shape),
        batch->window_energy, frame_weights);
    batch->frame_weights = frame_weights;
    return 0;
}

} // namespace

const cuda_step cuda_step_validity = {enqueue, scratch_bytes, load};
