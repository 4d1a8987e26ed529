#include "base/segment.h"

/* Half a nanosecond rounds upward. The excess keeps it so when start_fraction_ns was rounded. */
static const long double half_ns = 0.5L + 1e-9L;

struct sample_clock segment_clock(const struct segment *segment)
{
    int exponent;
    uint64_t mantissa = (uint64_t)ldexpl(frexpl(fmaxl(segment->rate_hz, 1e-9L), &exponent), 64);
    unsigned __int128 period = (unsigned __int128)1000000000 << MAX(64 - exponent, 0);
    long double phase = (segment->start_fraction_ns + half_ns) * mantissa;
    return (struct sample_clock){segment->start_ns, (uint64_t)(period / mantissa),
                                 (uint64_t)(period % mantissa), mantissa,
                                 (uint64_t)fminl(fmaxl(phase, 0), mantissa - 1)};
}

void segment_skip(struct segment *segment, int64_t samples)
{
    struct sample_clock clock = segment_clock(segment);
    unsigned __int128 parts = (unsigned __int128)samples * clock.numerator + clock.phase;
    segment->start_ns = sample_clock_time_ns(&clock, samples);
    segment->start_fraction_ns =
        (double)((long double)(uint64_t)(parts % clock.divisor) / clock.divisor - half_ns);
}
