// Readers that decode one component (a real sample, an I or a Q) from the sample ring, for the
// unpack and filter kernels.
#pragma once

#include "kernels.h"

// Reads 8-, 16- and 32-bit formats, which are aligned and so never straddle the sample ring's end.
template <typename Code> struct aligned_reader {
    static __device__ float read(format format, const uint8_t *substream, uint64_t mask,
                                 uint64_t index)
    {
        uint32_t code = *reinterpret_cast<const Code *>(substream + (index * sizeof(Code) & mask));
        if (sizeof(Code) > 1 && format.big_endian)
            code = __byte_perm(code, 0, sizeof(Code) == 2 ? 0x4401 : 0x0123);
        if (sizeof(Code) == 4)
            return __uint_as_float(code);
        int half = 1 << (8 * sizeof(Code) - 1);
        return (float)((int)(format.kind == NUMBER_SIGNED ? code ^ half : code) - half);
    }
};

// Reads numbers of up to 16 bits, from the two 32-bit words that a value may straddle.
struct packed_reader {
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
        return format.kind == NUMBER_SIGNED ? (float)((int32_t)top >> unused_bits)
                                            : sample_value(format, top >> unused_bits);
    }
};

struct generic_reader {
    static __device__ float read(format format, const uint8_t *substream, uint64_t mask,
                                 uint64_t index)
    {
        return sample_value(format, sample_code(format, substream, mask, index));
    }
};

inline __device__ bool is_missing(const unpacking &args, uint32_t substream, uint64_t offset)
{
    return args.mask && args.mask[substream * args.mask_words + offset / 32] >> offset % 32 & 1;
}

// Calls `use` with the fastest reader for the format.
template <typename Use> void with_reader(format format, Use use)
{
    if (format.bits == 8 && format.kind != NUMBER_VDIF)
        use(aligned_reader<uint8_t>());
    else if (format.bits == 16 && (format.kind == NUMBER_SIGNED || format.kind == NUMBER_UNSIGNED))
        use(aligned_reader<uint16_t>());
    else if (format.bits == 32 && format.kind == NUMBER_FLOAT)
        use(aligned_reader<uint32_t>());
    else if (format.bits <= 16)
        use(packed_reader());
    else
        use(generic_reader());
}

#define ALL_READERS                                                                                \
    aligned_reader<uint8_t>, aligned_reader<uint16_t>, aligned_reader<uint32_t>, packed_reader,    \
        generic_reader
