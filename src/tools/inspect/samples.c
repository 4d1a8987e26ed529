#include "tools/inspect/samples.h"

#include "base/bounds.h"
#include "engine/sample.h"

#include <math.h>

enum {
    MAX_COMPONENTS = 1 << 17
};

struct moments {
    double count, square;
    double neighbours[2]; /* sums of each value times the one before, at even and at odd indices */
    bool is_plausible_float; /* every value is 0 or has a magnitude that float samples could have */
};

static struct moments measure(struct format format, const uint8_t *const *payloads, size_t count,
                              size_t bytes)
{
    struct moments moments = {.is_plausible_float = true};
    size_t components = MIN(8 * bytes / format.bits, MAX_COMPONENTS);
    double scale = format_scale(format);
    for (size_t i = 0; i < count && moments.count < MAX_COMPONENTS; i++) {
        double last = 0;
        for (size_t at = 0; at < components; at++) {
            double value =
                scale * sample_value(format, sample_code(format, payloads[i], UINT64_MAX, at));
            moments.is_plausible_float &= value == 0 || (fabs(value) > 1e-25 && fabs(value) < 1e7);
            moments.count++;
            moments.square += value * value;
            moments.neighbours[at % 2] += value * last;
            last = value;
        }
    }
    return moments;
}

/* Returns the share of the format's bits that are unused headroom, assuming Gaussian samples. In
 * the right format, samples leave their top bits unused. In a wrong one they look more like random
 * bytes, which have no headroom. */
static double headroom_share(struct format format, struct moments moments)
{
    if (format.kind == NUMBER_FLOAT)
        return moments.is_plausible_float && moments.square > 0 ? 1 : -INFINITY;
    double deviation = fmax(sqrt(moments.square / moments.count), format_scale(format) / 2);
    return -log2(deviation * sqrt(3)) / format.bits;
}

struct format samples_guess(const uint8_t *const *payloads, size_t count, size_t bytes,
                            uint64_t samples_per_signal)
{
    /* The most likely formats come first, because a later one wins only with a clearly better
     * score. */
    static const struct format candidates[] = {
        {16, .big_endian = true},
        {16},
        {8},
        {8, NUMBER_UNSIGNED},
        {32, NUMBER_FLOAT},
        {32, NUMBER_FLOAT, .big_endian = true},
        {12, .big_endian = true},
        {10, .big_endian = true},
        {12},
        {16, NUMBER_UNSIGNED, .big_endian = true},
        {16, NUMBER_UNSIGNED},
        {4, .big_endian = true},
    };
    struct format best = {8};
    struct moments best_moments = {0};
    double best_share = -INFINITY;
    for (const struct format *format = candidates; format < candidates + COUNT_OF(candidates);
         format++) {
        if (8 * bytes < format->bits ||
            (samples_per_signal && 8 * bytes % (samples_per_signal * format->bits)))
            continue;
        struct moments moments = measure(*format, payloads, count, bytes);
        double share = headroom_share(*format, moments);
        if (share > best_share + 0.005) {
            best = *format;
            best_moments = moments;
            best_share = share;
        }
    }
    /* In real samples, adjacent values correlate equally at even and odd indices. In interleaved I
     * and Q they do not. */
    double even = best_moments.neighbours[0] / best_moments.square,
           odd = best_moments.neighbours[1] / best_moments.square;
    double noise = 4 / sqrt(best_moments.count);
    bool looks_real =
        fabs(even + odd) > 2 * noise && fabs(even - odd) < noise + 0.1 * fabs(even + odd);
    best.is_complex =
        !looks_real && !(samples_per_signal && 8 * bytes / samples_per_signal / best.bits % 2);
    return best;
}
