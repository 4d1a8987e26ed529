/* validity.h: a frame's weight, from a mask in which each missing sample has a bit set. A sample is
 * missing if it lies in a gap or is not finite. Compiled as C and as CUDA. */
#pragma once

#include "base/bounds.h"

#include <math.h>

/* The bits from `begin` to `end` of a mask, of whose words a caller takes every `step`th from the
 * `first` on. */
struct mask_share {
    uint32_t begin, end, first, step;
};

/* Returns the bits of a word that lie between `begin` and `end`, which must overlap it. */
BOTH_ENGINES uint32_t validity_word_bits(uint32_t word, uint32_t begin, uint32_t end)
{
    return (begin > 32 * word ? UINT32_MAX << begin % 32 : UINT32_MAX) &
           (end < 32 * word + 32 ? ~(UINT32_MAX << end % 32) : UINT32_MAX);
}

BOTH_ENGINES uint32_t validity_count_bits(uint32_t bits)
{
#ifdef __CUDA_ARCH__
    return (uint32_t)__popc(bits);
#else
    return (uint32_t)__builtin_popcount(bits);
#endif
}

BOTH_ENGINES uint32_t validity_count_missing(const uint32_t *mask, struct mask_share share)
{
    uint32_t count = 0;
    for (uint32_t word = share.begin / 32 + share.first; 32 * word < share.end; word += share.step)
        count += validity_count_bits(mask[word] & validity_word_bits(word, share.begin, share.end));
    return count;
}

/* Returns the energy of the window, whose weights lie `stride` floats apart, at the missing
 * samples. */
BOTH_ENGINES double validity_lost_energy(const uint32_t *mask, struct mask_share share,
                                         const float *weights, size_t stride)
{
    double energy = 0;
    for (uint32_t word = share.begin / 32 + share.first; 32 * word < share.end;
         word += share.step) {
        uint32_t bits = mask[word] & validity_word_bits(word, share.begin, share.end);
        for (uint32_t at = 32 * word; bits; at++, bits >>= 1) {
            double weight = bits & 1 ? weights[stride * (at - share.begin)] : 0;
            energy += weight * weight;
        }
    }
    return energy;
}

/* Returns the weight of a frame that lacks no more samples than it may. It makes up for the lost
 * energy, or is 0 to exclude the frame. It is never exactly 1, which marks a complete frame. */
BOTH_ENGINES float validity_weight(double window_energy, double lost_energy)
{
    double left = window_energy - lost_energy;
    return left < 1e-9 * window_energy ? 0 : fmaxf((float)(window_energy / left), 1 + 0x1p-23F);
}
