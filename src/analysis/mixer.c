#include "analysis/mixer.h"

#include "analysis/window.h"
#include "base/memory.h"

/* The filter is a half-band at twice the tuned rate. Gives taps 1, 3, 5 and so on. The even ones
 * are 0, but for the middle one, which is 1/2. */
static void design_filter(double taps[TUNER_REACH])
{
    for (int i = 0; i < TUNER_REACH; i++) {
        double tap = 2 * i + 1, from_middle = tap / (2 * TUNER_REACH);
        taps[i] = (i % 2 ? -1 : 1) / (M_PI * tap) *
                  window_bessel_i0(TUNER_BETA * sqrt(1 - from_middle * from_middle)) /
                  window_bessel_i0(TUNER_BETA);
    }
}

/* `offset` is a frequency in units of the tuned rate. The cosines come from Chebyshev's recurrence.
 */
static double response_at(const double taps[TUNER_REACH], double offset)
{
    double now = cos(M_PI * offset), before = now, factor = 4 * now * now - 2, sum = 0.5;
    for (int i = 0; i < TUNER_REACH; i++) {
        sum += 2 * taps[i] * now;
        double next = factor * now - before;
        before = now;
        now = next;
    }
    return sum;
}

/* A number such as 1420.405 MHz has been rounded in binary, and that error would add up. */
static long double restore_whole(long double hz)
{
    return fabsl(hz - roundl(hz)) <= 0x1p-60L * fabsl(hz) ? roundl(hz) : hz;
}

/* Returns hz / rate_hz in turns times 2^128. No step of this long division rounds. */
static unsigned __int128 divide(long double hz, long double rate_hz)
{
    unsigned __int128 turns = 0;
    long double rest = fmodl(fabsl(hz), rate_hz);
    for (int bit = 0; bit < 128; bit++) {
        rest *= 2;
        turns = turns << 1 | (rest >= rate_hz);
        rest -= rest >= rate_hz ? rate_hz : 0;
    }
    return hz < 0 ? -turns : turns;
}

static void make_mixer(struct mixer *mixer, const struct tuning_plan *plan, long double hz,
                       const double taps[TUNER_REACH])
{
    struct sampled_band band = tuning_band(&plan->input, mixer->source);
    if (!tune_is_inside(band, hz)) {
        mixer->sign = NAN;
        return;
    }
    long double baseband_hz = tune_baseband_hz(band, hz);
    unsigned __int128 step = divide(baseband_hz, restore_whole(band.rate_hz));
    double size = (double)plan->fft.size, centre = (double)(baseband_hz / band.rate_hz * size),
           gain = format_scale(plan->input.format) * (band.is_complex ? 1 : M_SQRT2) / size;
    mixer->phase = step * (unsigned __int128)plan->first_count;
    mixer->step = step * plan->decimation;
    mixer->first_bin = (int32_t)lround(centre) - TUNER_BINS / 2;
    mixer->sign = band.is_inverted ? -1 : 1;
    for (int i = 0; i < TUNER_BINS; i++)
        mixer->response[i] =
            (float)(gain * response_at(taps, (mixer->first_bin + i - centre) / TUNER_POINTS));
}

struct mixer *mixers_make(const struct tuning_plan *plan, const struct output_config *output)
{
    double taps[TUNER_REACH];
    design_filter(taps);
    const struct number_list *frequencies = &output->tune.frequency;
    struct mixer *mixers = memory_new(plan->shape.n_signals, sizeof(*mixers));
    for (size_t i = 0; i < plan->shape.n_signals; i++) {
        mixers[i].source = (uint32_t)(i / frequencies->count);
        make_mixer(&mixers[i], plan, restore_whole(frequencies->items[i % frequencies->count]),
                   taps);
    }
    return mixers;
}
