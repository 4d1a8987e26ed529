// Readers that decode a pair of numbers from the sample ring: one complex sample, or two real ones
// in a row. A reader is made on the host and passed to the kernel.
#pragma once

#include "kernels.h"

inline __host__ __device__ uint32_t unpacking_pairs(const unpacking &args)
{
    return args.layout.format.is_complex ? args.size : args.size / 2;
}

// The samples of one signal.
struct signal_source {
    const uint8_t *substream;
    uint32_t signal, interleave_index;
    float sign; // of the second number of each pair

    __device__ signal_source(const unpacking &args, uint32_t index) : signal(index)
    {
        engine_signal source = args.signals[index];
        substream = args.sample_ring.memory + source.substream * args.sample_ring.substream_bytes;
        interleave_index = source.interleave_index;
        sign = source.sign;
    }
};

// Reads integers of any width and order, as long as a pair lies within 32 bits. All that depends on
// the format is a number here, so one copy of a kernel serves them all, with no branch.
struct packed_reader {
    static constexpr bool may_be_nan = false;

    uint32_t sample_bits, stride_bits, word_mask;
    uint32_t low_bytes, high_bytes; // selectors that put two words into numerical order
    uint32_t rotations[2];          // move each number of the pair to bit 1
    uint32_t field, exponent;       // then these make it a float of 2^22 + its code
    float zero;
    bool big_endian, has_outer_levels;

    static uint32_t second_bit(const sample_layout &layout)
    {
        return layout.format.bits * (layout.format.is_complex ? 1 : layout.interleave);
    }

    static bool can_read(const unpacking &args)
    {
        const sample_layout &layout = args.layout;
        return layout.format.kind != NUMBER_FLOAT && layout.run == 1 && layout.iq_run <= 1 &&
               second_bit(layout) + layout.format.bits <= 32 &&
               args.sample_ring.substream_bytes / 4 - 1 <= UINT32_MAX;
    }

    explicit packed_reader(const unpacking &args)
    {
        const sample_layout &layout = args.layout;
        const format &format = layout.format;
        uint32_t bits = MIN(format.bits, 16), half = 1U << (MIN(format_value_bits(format), 16) - 1);
        bool is_signed = format.kind == NUMBER_SIGNED;
        sample_bits = format_sample_bits(format);
        stride_bits = sample_bits * layout.interleave;
        word_mask = (uint32_t)(args.sample_ring.substream_bytes / 4 - 1);
        big_endian = format.big_endian;
        low_bytes = big_endian ? 0x4567 : 0x3210;
        high_bytes = big_endian ? 0x0123 : 0x7654;
        for (unsigned i = 0; i < 2; i++) {
            uint32_t at = (i ^ layout.swap_iq) * second_bit(layout);
            rotations[i] = ((big_endian ? 32 - at - bits : at) + format.valid_shift - 1) % 32;
        }
        field = (2 * half - 1) << 1;
        exponent = 0x4A800000 | (is_signed ? half << 1 : 0);
        zero = 0x1p22F + (is_signed ? (float)half : (float)format_zero(format));
        has_outer_levels = format_has_outer_levels(format);
    }

    __device__ uint64_t bit_of(const signal_source &source, uint64_t sample) const
    {
        return sample * stride_bits + source.interleave_index * sample_bits;
    }

    // Returns the 32 bits that begin at `bit` of `word`.
    __device__ uint32_t load(const signal_source &source, uint32_t word, uint32_t bit) const
    {
        const uint32_t *words = reinterpret_cast<const uint32_t *>(source.substream);
        uint32_t first = __ldg(words + (word & word_mask)),
                 second = __ldg(words + ((word + 1) & word_mask));
        return __funnelshift_rc(__byte_perm(first, second, low_bytes),
                                __byte_perm(first, second, high_bytes),
                                big_endian ? 32 - bit : bit);
    }

    // The result still needs `widen`.
    __device__ float2 decode(const signal_source &source, uint32_t pair) const
    {
        float x = __uint_as_float((__funnelshift_r(pair, pair, rotations[0]) & field) ^ exponent),
              y = __uint_as_float((__funnelshift_r(pair, pair, rotations[1]) & field) ^ exponent);
        return make_float2(x - zero, fmaf(y, source.sign, -zero * source.sign));
    }

    // Moves the outer levels of 2-bit VDIF out.
    template <unsigned count> __device__ void widen(float2 (&pairs)[count]) const
    {
        if (!has_outer_levels)
            return;
        auto level = [](float x) { return fabsf(x) > 1 ? copysignf(SAMPLE_OUTER_LEVEL, x) : x; };
#pragma unroll
        for (unsigned i = 0; i < count; i++)
            pairs[i] = make_float2(level(pairs[i].x), level(pairs[i].y));
    }

    __device__ float2 read(const unpacking &, const signal_source &source, uint64_t sample) const
    {
        uint64_t bit = bit_of(source, sample);
        float2 pair[] = {decode(source, load(source, (uint32_t)(bit / 32), bit % 32))};
        widen(pair);
        return pair[0];
    }
};

// Reads every format and layout, a number at a time.
template <typename Number> struct general_reader {
    static constexpr bool may_be_nan = true;

    __device__ float2 read(const unpacking &args, const signal_source &source,
                           uint64_t sample) const
    {
        const sample_layout &layout = args.layout;
        uint64_t first = sample_index(&layout, sample, source.interleave_index), second;
        if (layout.format.is_complex) {
            second = sample_component(&layout, first, 1);
            first = sample_component(&layout, first, 0);
        } else {
            second = sample_index(&layout, sample + 1, source.interleave_index);
        }
        uint64_t mask = args.sample_ring.substream_bytes - 1;
        float x = Number::read(layout.format, source.substream, mask, first),
              y = Number::read(layout.format, source.substream, mask, second);
        return make_float2(x, y * source.sign);
    }
};

// Reads a number of up to 32 bits from the two words that it may straddle.
struct word_number {
    static __device__ float read(format format, const uint8_t *substream, uint64_t mask,
                                 uint64_t index)
    {
        uint64_t bit = index * format.bits, at = bit / 32 * 4;
        uint32_t first = *reinterpret_cast<const uint32_t *>(substream + (at & mask));
        uint32_t second = *reinterpret_cast<const uint32_t *>(substream + ((at + 4) & mask));
        unsigned unused_bits = 32 - format.bits;
        uint32_t top = format.big_endian
                           ? __funnelshift_l(__byte_perm(second, 0, 0x0123),
                                             __byte_perm(first, 0, 0x0123), (uint32_t)bit)
                           : __funnelshift_r(first, second, (uint32_t)bit) << unused_bits;
        return format.kind == NUMBER_SIGNED && !format.valid_bits
                   ? (float)((int32_t)top >> unused_bits)
                   : sample_value(format, top >> unused_bits);
    }
};

struct any_number {
    static __device__ float read(format format, const uint8_t *substream, uint64_t mask,
                                 uint64_t index)
    {
        return sample_value(format, sample_code(format, substream, mask, index));
    }
};

// Returns the pair with its missing samples zeroed. `offset` counts from the batch's first sample.
inline __device__ float2 zero_missing(const unpacking &args, const signal_source &source,
                                      uint64_t offset, float2 pair)
{
    if (!args.mask)
        return pair;
    const uint32_t *mask = args.mask + source.signal * args.mask_words;
    auto is_missing = [&](uint64_t at) { return mask[at / 32] >> at % 32 & 1; };
    return make_float2(is_missing(offset) ? 0 : pair.x,
                       is_missing(offset + !args.layout.format.is_complex) ? 0 : pair.y);
}

// Returns the first of a pair's samples, counted from the start of its frame.
inline __device__ uint32_t pair_start(const unpacking &args, uint32_t pair)
{
    return args.layout.format.is_complex ? pair : 2 * pair;
}

// Returns `pair` with zero for each number that pads its frame. `start` is from pair_start.
inline __device__ float2 zero_padding(const unpacking &args, uint32_t start, float2 pair)
{
    uint32_t span = args.taps * args.length;
    return make_float2(start < span ? pair.x : 0,
                       start + !args.layout.format.is_complex < span ? pair.y : 0);
}

// Returns the window's weights for a pair, counted from the start of the window.
inline __device__ float2 pair_weights(const float *weights, bool is_complex, uint32_t pair)
{
    if (!is_complex)
        return __ldg(reinterpret_cast<const float2 *>(weights) + pair);
    float weight = __ldg(weights + pair);
    return make_float2(weight, weight);
}

// The product is rounded, and never merged into a later sum, so that it is the same in every
// kernel.
inline __device__ float2 weigh(float2 pair, float2 weights)
{
    return make_float2(__fmul_rn(pair.x, weights.x), __fmul_rn(pair.y, weights.y));
}

// Calls `use` with the fastest reader for the format.
template <typename Use> void with_reader(const unpacking &args, Use use)
{
    if (packed_reader::can_read(args))
        use(packed_reader(args));
    else if (args.layout.format.bits <= 32)
        use(general_reader<word_number>());
    else
        use(general_reader<any_number>());
}

#define ALL_READERS packed_reader, general_reader<word_number>, general_reader<any_number>
