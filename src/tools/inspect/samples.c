#include "tools/inspect/samples.h"

#include "base/bounds.h"
#include "engine/sample.h"

#include <math.h>

enum {
    MAX_COMPONENTS = 1 << 17
};

struct moments {
    double count, square;
    double neighbours[2]; /* sums of a value times the next, for even and for odd places */
    bool are_sane;        /* as floats */
};

static struct moments measure(struct format format, const uint8_t *const *payloads, size_t count,
                              size_t bytes)
{
    struct moments moments = {.are_sane = true};
    size_t components = MIN(8 * bytes / format.bits, MAX_COMPONENTS);
    double scale = format_scale(format);
    for (size_t i = 0; i < count && moments.count < MAX_COMPONENTS; i++) {
        double last = 0;
        for (size_t at = 0; at < components; at++) {
            double value =
                scale * sample_value(format, sample_code(format, payloads[i], UINT64_MAX, at));
            moments.are_sane &= value == 0 || (fabs(value) > 1e-25 && fabs(value) < 1e7);
            moments.count++;
            moments.square += value * value;
            moments.neighbours[at % 2] += value * last;
            last = value;
        }
    }
    return moments;
}

/* Read rightly, samples leave their top bits unused; read wrongly, they look more like random
 * bytes. This is the share of the bits that they leave, were they Gaussian. */
static double unused_share(struct format format, struct moments moments)
{
    if (format.kind == NUMBER_FLOAT)
        return moments.are_sane && moments.square > 0 ? 1 : -INFINITY;
    double deviation = fmax(sqrt(moments.square / moments.count), format_scale(format) / 2);
    return -log2(deviation * sqrt(3)) / format.bits;
}

struct format samples_guess(const uint8_t *const *payloads, size_t count, size_t bytes,
                            uint64_t instants)
{
    /* The likeliest first, since a later one must do clearly better. */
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
    struct moments of_best = {0};
    double most = -INFINITY;
    for (const struct format *format = candidates; format < candidates + COUNT_OF(candidates);
         format++) {
        if (8 * bytes < format->bits || (instants && 8 * bytes % (instants * format->bits)))
            continue;
        struct moments moments = measure(*format, payloads, count, bytes);
        double share = unused_share(*format, moments);
        if (share > most + 0.005) {
            best = *format;
            of_best = moments;
            most = share;
        }
    }
    /* Real samples resemble their neighbours equally at every place. I and Q do not. */
    double even = of_best.neighbours[0] / of_best.square,
           odd = of_best.neighbours[1] / of_best.square;
    double noise = 4 / sqrt(of_best.count);
    bool looks_real =
        fabs(even + odd) > 2 * noise && fabs(even - odd) < noise + 0.1 * fabs(even + odd);
    best.is_complex = !looks_real && !(instants && 8 * bytes / instants / best.bits % 2);
    return best;
}
